#pragma once

#include <array>
#include <optional>
#include <span>

#include "average/class_sums.hpp"
#include "classify/class_images.hpp"

namespace imgcache::detail {

/// The averages of two random halves of each class, and what their agreement tells of signal and noise.
class HalfSets {
 public:
  HalfSets(Context& context, const ClassSums& sums, const Preprocessor& preprocessor);

  /// The Wiener filter, ring by ring, for an average of so many particles. It is pooled over all classes, and
  /// ends where a usual class is mostly noise, so that noise is not aligned to and kept.
  std::vector<float> filter(std::int64_t particles) const;

  /// In pixels.
  std::optional<double> resolution(std::int64_t of_class) const;

  std::int64_t size(std::int64_t of_class) const { return sizes[0][of_class] + sizes[1][of_class]; }

  std::array<Stack, 2> averages;
  std::array<std::vector<std::int64_t>, 2> sizes;

 private:
  void pool(const Preprocessor& preprocessor);

  std::int64_t rings_;
  double ring_width_;
  std::vector<RingAgreement> agreement_;
  std::vector<double> snr_;  ///< of one particle in each ring
};

}  // namespace imgcache::detail
