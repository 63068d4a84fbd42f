#pragma once

#include <imgcache/processors/peaks.hpp>
#include <vector>

#include "image/step.hpp"
#include "ops/levels.hpp"
#include "peaks/maxima.hpp"

// What a search keeps of its images and references.

namespace imgcache::detail {

/// An image's status, and the best that was found for it so far.
struct Best {
  Status status;
  std::int64_t reference;
  Maximum maximum;
  Vector shift{};  ///< the top of the maximum's peak, once it is refined
};

/// Images made ready for comparison. Their arrays share one entry, which the cache may spill.
class Prepared {
 public:
  /// The floats that one image has in each array.
  struct Sizes {
    std::int64_t spectrum = 0;
    std::int64_t extra = 0;   ///< for the refinement
    std::int64_t packed = 0;  ///< for the screen

    std::int64_t bytes() const { return bytes_of<float>(spectrum + extra + packed) + bytes_of<Best>(1); }
  };

  template <class Float, class Number, class Record>
  struct Arrays {
    Record* best;
    Number* spectra;
    Float* extra;
    Float* packed;
  };

  Prepared(Context& context, std::int64_t first_position, std::int64_t images, Sizes sizes);

  /// The arrays from image `first` on, given the address of `memory`.
  Arrays<float, Complex, Best> at(float* base, std::int64_t first = 0) const {
    return {reinterpret_cast<Best*>(base) + first,
            reinterpret_cast<Complex*>(base + spectra_at_ + first * sizes_.spectrum),
            base + extra_at_ + first * sizes_.extra, base + packed_at_ + first * sizes_.packed};
  }
  Arrays<const float, const Complex, const Best> at(const float* base, std::int64_t first = 0) const {
    const auto arrays = at(const_cast<float*>(base), first);
    return {arrays.best, arrays.spectra, arrays.extra, arrays.packed};
  }

  std::int64_t position;
  std::int64_t count;
  Piece memory;

 private:
  Sizes sizes_;
  std::int64_t spectra_at_;
  std::int64_t extra_at_;
  std::int64_t packed_at_;
};

struct PreparedRange {
  const Prepared& block;
  std::int64_t first;
  std::int64_t count;
};

/// Gives each image a Best with its status, and nothing found.
void start_best(const Executor& executor, const Levels* levels, std::int64_t count, Best* to);

/// Downloads what each image's Best says.
std::vector<Match> read_matches(Context& context, const Prepared& block);

/// Replaces each image's Best by the best of maxima[image][reference] if that is better. Of equals with
/// equal shifts, the first stays.
void keep_best(const Executor& executor, const Maximum* maxima, Best* images, std::int64_t image_count,
               const Best* references, const PreparedRange& reference_range);

/// Writes the values of maxima[image][reference] as scores, with NaN where either is unusable.
void write_scores(const Executor& executor, const Maximum* maxima, const Best* images,
                  std::int64_t image_count, const Best* references, std::int64_t reference_count,
                  float* scores);

}  // namespace imgcache::detail
