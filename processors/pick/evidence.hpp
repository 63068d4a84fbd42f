#pragma once

#include <vector>

#include "pick/summits.hpp"

namespace imgcache::detail {

/// A sample's peaks for both contrasts. Noise gives both alike, so the wrong one shows what noise scores, and
/// the excess of the right one is the objects.
class Evidence {
 public:
  static constexpr double least_significance = 3;

  /// Where the objects are well above the other peaks, the threshold goes this share of the way up to them.
  explicit Evidence(double gap_share = 0.15) : gap_share_(gap_share) {}

  /// `noise_top` is a score that noise does not reach. `sites` is an image's area in squared diameters.
  void add(const std::vector<Summit>& dark, const std::vector<Summit>& bright, double diameter, double sites,
           double noise_top);

  struct Excess {
    double significance = 0;  ///< in standard deviations
    std::int64_t objects = 0;
    bool outstanding = false;  ///< whether its best is beyond noise, and far beyond the other contrast's
  };

  /// Signs are -1 for dark and 1 for bright.
  Excess excess(int sign) const;

  /// The sign that shows objects better, or 0 if neither does.
  int sign() const;
  double threshold(int sign) const;
  /// The median of Summit::height above the threshold.
  float object_height(int sign) const;
  int images() const { return images_; }

 private:
  const std::vector<Summit>& side(int sign) const { return sign < 0 ? dark_ : bright_; }

  double gap_share_;
  std::vector<Summit> dark_;  ///< the best first
  std::vector<Summit> bright_;
  double sites_ = 0;
  double noise_top_ = 0;
  int images_ = 0;
};

}  // namespace imgcache::detail
