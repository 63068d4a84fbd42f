#pragma once

#include <imgcache/image/context.hpp>
#include <vector>

namespace imgcache::detail {

/// A local maximum of a map.
struct Summit {
  double x = 0;
  double y = 0;
  double score = 0;
  std::int64_t which = 0;  ///< the template there
  float height = 0;        ///< the image's there, as in a Field
};

/// The pixels from `left` and `top` up to, not including, `right` and `bottom`.
struct SummitRegion {
  int left;
  int top;
  int right;
  int bottom;
};

/// The best local maximum of `scores` in each square of a region, at least `side` pixels wide. Its place is
/// the vertex of `sharp`, a map that may be less smooth, if that peaks within a pixel of it.
std::vector<Summit> find_summits(Context& context, const Image& scores, const Image& sharp,
                                 const Image& which, SummitRegion region, double side);

/// The part of this shape of log(a Gaussian's mean of exp(map)) * scale + offset.
Image pooled_likelihood(Context& context, const Image& map, Shape shape, float sigma, float scale,
                        float offset);

}  // namespace imgcache::detail
