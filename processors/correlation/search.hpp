#pragma once

#include <imgcache/processors/status.hpp>
#include <vector>

#include "correlation/summits.hpp"
#include "image/step.hpp"

// The frame shared by all searches for each image's best reference.

namespace imgcache::detail {

/// An image's status, and the best that was found for it so far.
struct Best {
  Status status;
  bool mirror;
  std::int64_t reference;
  float angle;  ///< degrees
  Summit summit;
};

/// Images made ready for comparison. Their arrays share one entry, which the cache may spill.
class Prepared {
 public:
  /// The floats that one image has in each array.
  struct Sizes {
    std::int64_t main = 0;
    std::int64_t rings = 0;

    std::int64_t bytes() const { return bytes_of<float>(main + rings) + bytes_of<Best>(1); }
  };

  template <class Float, class Number, class Record>
  struct Arrays {
    Record* best;
    Float* main;  ///< pixels or spectra
    Number* rings;
    Number* spectra() const { return reinterpret_cast<Number*>(main); }
  };

  Prepared(Context& context, std::int64_t first_position, std::int64_t images, Sizes sizes);

  /// The arrays from image `first` on, given the address of `memory`.
  Arrays<float, Complex, Best> at(float* base, std::int64_t first = 0) const {
    return {reinterpret_cast<Best*>(base) + first, base + main_at_ + first * sizes_.main,
            reinterpret_cast<Complex*>(base + rings_at_ + first * sizes_.rings)};
  }
  Arrays<const float, const Complex, const Best> at(const float* base, std::int64_t first = 0) const {
    const auto arrays = at(const_cast<float*>(base), first);
    return {arrays.best, arrays.main, arrays.rings};
  }

  std::int64_t position;
  std::int64_t count;
  Piece memory;

 private:
  Sizes sizes_;
  std::int64_t main_at_;
  std::int64_t rings_at_;
};

struct PreparedRange {
  const Prepared& block;
  std::int64_t first;
  std::int64_t count;
};

enum class Role { image, reference };

/// One way to compare images with references.
class Comparison {
 public:
  virtual ~Comparison() = default;

  virtual Prepared::Sizes sizes(Role role) const = 0;
  /// The scratch that prepare() needs for an image, and that compare() needs for a pair.
  virtual std::int64_t bytes_to_prepare() const = 0;
  virtual std::int64_t bytes_to_compare() const = 0;

  /// Fills all of `into`.
  virtual void prepare(const Piece& images, Role role, const Prepared& into) const = 0;
  /// Improves the images' Best.
  virtual void compare(const PreparedRange& images, const PreparedRange& references) const = 0;
};

/// Throws InvalidArgument if no reference can be used.
std::vector<Best> search(Context& context, const Stack& images, const Stack& references,
                         const Comparison& comparison, const Progress& progress);

/// What one compare() found: `variants` candidates for each image and reference, in that order.
struct Candidates {
  const Summit* summits = nullptr;
  int variants = 1;
  /// For alignment, where candidates come in half turns of one template: its angle in steps, and the factor
  /// that normalises it. The second template of a reference is its mirror image.
  const Summit* angles = nullptr;
  float degrees_per_step = 0;
  const float* factors = nullptr;
};

/// Replaces each image's Best by its best candidate if that is better. Of equals, the first stays.
void keep_best(const Executor& executor, const Candidates& candidates, Best* images, std::int64_t image_count,
               const Best* references, const PreparedRange& reference_range);

}  // namespace imgcache::detail
