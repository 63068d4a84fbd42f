#pragma once

// Kernels that make one new image from a few others.

#include <imgcache/image/context.hpp>
#include <utility>

#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "image/step.hpp"

namespace imgcache::detail {

/// A 2D image in a kernel. Slices along z are its layers.
struct Plane {
  const float* data;
  int nx;
  int ny;

  IMGCACHE_INLINE float operator()(int x, int y, int layer = 0) const {
    return data[(std::int64_t{layer} * ny + y) * nx + x];
  }
  IMGCACHE_INLINE float nearest(int x, int y, int layer = 0) const {
    return (*this)(std::min(std::max(x, 0), nx - 1), std::min(std::max(y, 0), ny - 1), layer);
  }
  /// Bilinear. Beyond the outer pixels it goes on along their slope, for `reach` pixels.
  IMGCACHE_INLINE float between(float x, float y, float reach = 0) const {
    x = std::min(std::max(x, -reach), static_cast<float>(nx - 1) + reach);
    y = std::min(std::max(y, -reach), static_cast<float>(ny - 1) + reach);
    const int left = std::max(std::min(static_cast<int>(x), nx - 2), 0);
    const int top = std::max(std::min(static_cast<int>(y), ny - 2), 0);
    const float u = x - static_cast<float>(left);
    const float upper = (*this)(left, top) + u * (nearest(left + 1, top) - (*this)(left, top));
    const float lower = nearest(left, top + 1) + u * (nearest(left + 1, top + 1) - nearest(left, top + 1));
    return upper + (y - static_cast<float>(top)) * (lower - upper);
  }
};

/// One of a plane's lines, which are numbered through its rows and then its columns.
struct PlaneLine {
  IMGCACHE_INLINE PlaneLine(Plane of, int item)
      : plane(of), is_row(item < of.ny), index(is_row ? item : item - of.ny) {}

  Plane plane;
  bool is_row;
  int index;  ///< among the lines of its kind

  IMGCACHE_INLINE int length() const { return is_row ? plane.nx : plane.ny; }
  IMGCACHE_INLINE int count() const { return is_row ? plane.ny : plane.nx; }
  /// The nearest pixel to a place along any line of its kind.
  IMGCACHE_INLINE float pixel(int at, int line) const {
    return is_row ? plane.nearest(at, line) : plane.nearest(line, at);
  }
};

/// Brings the least `Count` values to the front, in order. Its steps are fixed, so they stay in registers.
template <int Count, int Size>
IMGCACHE_INLINE void sort_least(float (&values)[Size]) {
  IMGCACHE_UNROLL
  for (int i = 0; i < Count; ++i) {
    IMGCACHE_UNROLL
    for (int j = i + 1; j < Size; ++j) {
      const float low = std::min(values[i], values[j]);
      values[j] = std::max(values[i], values[j]);
      values[i] = low;
    }
  }
}

template <class Rule, std::size_t... I>
struct Tabulation {
  Rule rule;
  float* to;
  Plane inputs[sizeof...(I) + 1];

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = rule(site, inputs[I]...); }
  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    rule(team, static_cast<int>(item), to, inputs[I]...);
  }
};

/// Calls `run(executor, kernel)` in a step that reads the inputs and writes a new image.
template <class Rule, class Run, std::size_t... I, class... Images>
Image make_plane(Context& context, Shape shape, const Rule& rule, Run run, std::index_sequence<I...> /*each*/,
                 const Images&... inputs) {
  const Piece result = new_piece(state_of(context).store, shape, Domain::real, 1);
  Step step(context);
  const Step::Ref<const float> from[] = {step.read(fitting(piece_of(inputs, 0)))..., {}};
  const auto to = step.overwrite(result);
  step.begin();
  static_cast<void>(from);
  run(step.executor(), Tabulation<Rule, I...>{rule,
                                              to.get(),
                                              {Plane{from[I].get(), static_cast<int>(inputs.shape().nx),
                                                     static_cast<int>(inputs.shape().ny)}...}});
  return make_image(result);
}

/// The image whose pixels are `rule(site, planes...)`.
template <class Rule, class... Images>
Image plane_of(Context& context, Shape shape, const Rule& rule, const Images&... inputs) {
  return make_plane(
      context, shape, rule,
      [&](const Executor& executor, const auto& kernel) { for_each(executor, shape, 1, kernel); },
      std::index_sequence_for<Images...>(), inputs...);
}

/// The image that `rule(team, item, its pixels, planes...)` fills, with an item for each pixel of one layer.
/// An item costs about `work` pixels.
template <class Rule, class... Images>
Image plane_by_teams(Context& context, Shape shape, std::int64_t work, const Rule& rule,
                     const Images&... inputs) {
  return make_plane(
      context, shape, rule,
      [&](const Executor& executor, const auto& kernel) {
        for_each_team<32>(executor, shape.nx * shape.ny, work, kernel);
      },
      std::index_sequence_for<Images...>(), inputs...);
}

}  // namespace imgcache::detail
