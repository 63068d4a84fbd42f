#pragma once

#include <optional>
#include <vector>

#include "pick/summits.hpp"

namespace imgcache::detail {

/// A sample's peaks for both contrasts. Noise gives both alike, so the wrong one shows what noise scores, and
/// the excess of the right one is the objects.
class Evidence {
 public:
  /// What depends on the kind of score.
  struct Scale {
    double gap_share;      ///< how far up a gap below the objects the threshold goes
    double beyond_chance;  ///< times `noise_top`, what no peak of noise reaches in a whole sample
  };
  static constexpr Scale deviations{0.15, 1.4};
  /// A faint object correlates nearly as well as a strong one.
  static constexpr Scale coefficients{0.7, 1};

  explicit Evidence(Scale scale) : scale_(scale) {}

  /// The peaks of noise alone, where it favours one contrast.
  struct SkewedNoise {
    int sign;
    std::vector<Summit> favoured;
    std::vector<Summit> opposite;
  };

  /// `noise_top` is a score that normal noise seldom reaches in an image. `sites` is an image's area in
  /// squared diameters.
  void add(const std::vector<Summit>& dark, const std::vector<Summit>& bright, double diameter, double sites,
           double noise_top, const std::optional<SkewedNoise>& skewed = {});

  struct Excess {
    double significance = 0;  ///< in standard deviations
    std::int64_t objects = 0;
  };

  /// Signs are -1 for dark and 1 for bright.
  Excess excess(int sign) const;

  /// The sign that shows objects better, or 0 if neither does.
  int sign() const;
  /// The sign whose objects score far above all peaks of the other, or 0.
  int overwhelming_sign() const;
  double threshold(int sign) const;
  /// The median of Summit::height above the threshold.
  float object_height(int sign) const;
  int images() const { return images_; }

 private:
  /// What speaks for one contrast. Both lists have the best first.
  struct Side {
    std::vector<Summit> own;
    std::vector<Summit> others;  ///< what noise scores
    double noise_top = 0;

    void add(const std::vector<Summit>& more_own, const std::vector<Summit>& more_others, double top);
  };

  const Side& side(int sign) const { return sign < 0 ? dark_ : bright_; }
  bool has_many(int sign) const;
  /// Whether its best is beyond noise, and far beyond the other contrast's.
  bool has_outstanding(int sign) const;
  /// Whether the peaks that noise could have made show objects by themselves.
  bool has_faint(int sign) const;

  Scale scale_;
  Side dark_;
  Side bright_;
  double sites_ = 0;
  int images_ = 0;
};

}  // namespace imgcache::detail
