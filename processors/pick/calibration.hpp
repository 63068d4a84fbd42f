#pragma once

#include "pick/scorer.hpp"

namespace imgcache::detail {

struct SampleImage {
  Image image;
  double scale = 1;  ///< its pixels in one of the first image's
};

/// What a sample decides for all images.
struct Calibration {
  int sign = 0;  ///< -1 for dark objects, and 1 for bright ones
  double threshold = 0;
  ObstacleRule obstacles{};
  bool sign_is_assumed = false;
};

// The options' contrast and threshold are kept. Both add to the notes what had to be assumed.

Calibration calibrate_likelihood(Context& context, std::span<const SampleImage> sample,
                                 const TemplateSet& templates, const PickOptions& options,
                                 std::vector<std::string>& notes);
/// Of the sample, those with the templates' pixel size count.
Calibration calibrate_correlation(Context& context, std::span<const SampleImage> sample,
                                  const TemplateSet& templates, const PickOptions& options,
                                  std::vector<std::string>& notes);

/// Pixel sizes that differ by less than this share are the same.
constexpr double same_scale = 1e-3;

/// In diameters. Long objects lie closer side by side than their diameter.
constexpr double usual_distance = 0.6;

}  // namespace imgcache::detail
