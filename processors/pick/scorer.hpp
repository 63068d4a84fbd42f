#pragma once

#include "pick/field.hpp"
#include "pick/summits.hpp"
#include "pick/templates.hpp"

namespace imgcache::detail {

/// One image's peaks for one contrast.
struct Scored {
  std::vector<Summit> summits;  ///< the best first, in the image's pixels, and none too near a better one
  std::optional<Image> map{};
};

/// Lengths are in the image's own pixels.
struct ScoreRequest {
  double scale = 1;  ///< its pixels in one of the first image's
  double min_distance = 0;
  int sign = 1;
  bool map = false;
};

Field field_for(Context& context, const Image& image, const TemplateSet& templates, double scale,
                const ObstacleRule& obstacles);

/// Scores are in standard deviations of the noise.
Scored likelihood_scores(Context& context, const Field& field, Shape original, const TemplateSet& templates,
                         const ScoreRequest& request);

/// The templates must have the image's pixel size.
Scored correlation_scores(Context& context, const Image& image, const TemplateSet& templates,
                          const ScoreRequest& request);

}  // namespace imgcache::detail
