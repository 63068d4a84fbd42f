#pragma once

#include <imgcache/processors/peaks.hpp>
#include <vector>

#include "correlation/summits.hpp"
#include "image/step.hpp"

// The frame shared by all searches for each image's best reference.

namespace imgcache::detail {

/// An image's status, and the best that was found for it so far.
struct Best {
  Status status;
  std::int64_t reference;
  Summit summit;
  Vector shift{};  ///< the top of the summit's peak, once it is refined
};

/// Images made ready for comparison. Their arrays share one entry, which the cache may spill.
class Prepared {
 public:
  /// The floats that one image has in each array.
  struct Sizes {
    std::int64_t spectrum = 0;
    std::int64_t extra = 0;  ///< for the screen, or for the refinement

    std::int64_t bytes() const { return bytes_of<float>(spectrum + extra) + bytes_of<Best>(1); }
  };

  template <class Float, class Number, class Record>
  struct Arrays {
    Record* best;
    Number* spectra;
    Float* extra;
  };

  Prepared(Context& context, std::int64_t first_position, std::int64_t images, Sizes sizes);

  /// The arrays from image `first` on, given the address of `memory`.
  Arrays<float, Complex, Best> at(float* base, std::int64_t first = 0) const {
    return {reinterpret_cast<Best*>(base) + first,
            reinterpret_cast<Complex*>(base + spectra_at_ + first * sizes_.spectrum),
            base + extra_at_ + first * sizes_.extra};
  }
  Arrays<const float, const Complex, const Best> at(const float* base, std::int64_t first = 0) const {
    const auto arrays = at(const_cast<float*>(base), first);
    return {arrays.best, arrays.spectra, arrays.extra};
  }

  std::int64_t position;
  std::int64_t count;
  Piece memory;

 private:
  Sizes sizes_;
  std::int64_t spectra_at_;
  std::int64_t extra_at_;
};

struct PreparedRange {
  const Prepared& block;
  std::int64_t first;
  std::int64_t count;
};

/// One way to compare images with references.
class Comparison {
 public:
  virtual ~Comparison() = default;

  virtual Prepared::Sizes sizes() const = 0;
  /// The scratch that prepare() needs for an image, and that compare() needs for a pair.
  virtual std::int64_t bytes_to_prepare() const = 0;
  virtual std::int64_t bytes_to_compare() const = 0;

  /// Fills all of `into`.
  virtual void prepare(const Piece& images, const Prepared& into) const = 0;
  /// Improves the images' Best.
  virtual void compare(const PreparedRange& images, const PreparedRange& references) const = 0;
  /// Sets the shifts of the images whose best reference is among these.
  virtual void refine(const Prepared& images, const Prepared& references) const = 0;
};

/// Throws InvalidArgument if no reference can be used.
std::vector<Match> search(Context& context, const Stack& images, const Stack& references,
                          const Comparison& comparison, const Progress& progress);

/// Replaces each image's Best by the best of summits[image][reference] if that is better. Of equals with
/// equal shifts, the first stays.
void keep_best(const Executor& executor, const Summit* summits, Best* images, std::int64_t image_count,
               const Best* references, const PreparedRange& reference_range);

/// Writes the values of summits[image][reference] as scores, with NaN where either is unusable.
void write_scores(const Executor& executor, const Summit* summits, const Best* images,
                  std::int64_t image_count, const Best* references, std::int64_t reference_count,
                  float* scores);

}  // namespace imgcache::detail
