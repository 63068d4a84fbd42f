// The padded autocorrelation stays in the shared memory where correlation/whole_image.cuh leaves it, and is
// unwrapped from there. Only the image is read, and only the footprint written.

#include "correlation/whole_image.cuh"
#include "footprint/lags.cuh"

namespace imgcache::detail {
namespace {

/// The rows of the upper half are the real parts in shared memory, and those of the lower half the imaginary.
struct SharedPixels {
  const float* shared;
  Int3 shape;
  int pitch;

  IMGCACHE_INLINE float operator()(std::int64_t /*image*/, int x, int y, int /*z*/) const {
    return shared[2 * y < shape.y ? 2 * (y * pitch + x) : 2 * ((y - shape.y / 2) * pitch + x) + 1];
  }
};

struct UnwrapSheet {
  Int3 padded;
  Int3 polar;
  float first_radius;
  const Complex* directions;
  float* footprints;

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, const MapProblem& problem, std::int64_t image,
                                  const SharedImage<Box<0>, OneBlock>& sheet) const {
    const int pitch = sheet.pitch;
    const Complex* const shared = sheet.first;
    end_rows<Box<0>>(team, problem, sheet,
                     [&](int /*row*/, Complex* to) { return [to](int x, Complex value) { to[x] = value; }; });
    team.synchronize();

    const SharedPixels pixels{reinterpret_cast<const float*>(shared), {problem.nx(), problem.ny(), 1}, pitch};
    const Autocorrelation<SharedPixels> map{pixels, padded, problem.image_shape};
    float sum = 0;
    share_items(team, 2, padded.x, [&](int side, int x) { sum += map(0, x, side * (padded.y - 1), 0); });
    share_items(team, 2, padded.y, [&](int side, int y) { sum += map(0, side * (padded.x - 1), y, 0); });
    const float edge_mean = team.sum(sum) / static_cast<float>(2 * (padded.x + padded.y));

    const auto unwrap = [&](const auto& at_lag) {
      float* const to = footprints + image * polar.size();
      share_items(team, polar.y, polar.x, [&](int ring, int angle) {
        to[ring * polar.x + angle] =
            sample_within(at_lag, directions[angle], first_radius + static_cast<float>(ring), edge_mean);
      });
    };
    if (padded.x != problem.nx() || padded.y != problem.ny())
      return unwrap([&](int x, int y) { return map.at_lag(0, x, y, 0); });
    // Half a turn stays in the upper half.
    unwrap([&](int x, int y) { return shared[y * pitch + (x < 0 ? x + padded.x : x)].re; });
  }
};

}  // namespace

void footprints_in_blocks(const Executor& executor, const MapProblem& problem,
                          const FootprintGeometry& geometry, const Complex* directions, float* to) {
  const float first_radius = geometry.grid ? static_cast<float>(geometry.grid->first_radius) : 0;
  run_whole_images<Box<0>>(
      executor, problem,
      UnwrapSheet{to_int3(geometry.padded), to_int3(geometry.result()), first_radius, directions, to});
}

}  // namespace imgcache::detail
