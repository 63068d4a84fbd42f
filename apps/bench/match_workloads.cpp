#include <random>

#include "bench/workloads.hpp"

namespace imgcache::app {
namespace {

/// Already on the device.
Stack normal_noise(Context& context, Cache& cache, Shape shape, std::int64_t count) {
  std::vector<float> pixels(shape.size() * count);
  std::mt19937 random(shape.size());
  std::normal_distribution<float> normal;
  for (float& pixel : pixels) pixel = normal(random);
  return concatenate(context, {Stack(cache, shape, pixels)});
}

/// So that a small --count is quick on a CPU.
std::int64_t shrinking(const BenchSetting& setting) { return setting.count >= 4096 ? 1 : 8; }

/// The last template is put in the middle of the image, where it must be found.
void check_found(Context& context, const BestMatches& maps, const Stack& templates,
                 std::string_view workload) {
  const float found = clip(context, maps.which, {1, 1}).to_vector().front();
  check_result(found == static_cast<float>(templates.size() - 1), workload);
}

Image with_last(Context& context, const Image& noise, const Stack& templates) {
  return plus(context, noise, clip(context, templates[templates.size() - 1], noise.shape()));
}

double measure_pick(const BenchSetting& setting) {
  Cache cache({.device = setting.device, .threads = setting.threads});
  Context context(cache);
  const std::int64_t side = 1024 / shrinking(setting);
  const Stack templates = normal_noise(context, cache, {64, 64}, 24 * 72);
  const Image small = with_last(context, normal_noise(context, cache, {side, side}, 1)[0], templates);
  const Image micrograph = resample(context, small, {4 * side, 4 * side});
  std::optional<BestMatches> maps;
  const auto work = [&] { maps = best_matches(context, bin(context, micrograph, 4), templates); };
  const double seconds = median_seconds(context, work, [&] { maps.reset(); });
  check_found(context, maps.value(), templates, "pick");
  return 1 / seconds;
}

/// An image is padded to a multiple of 16, as a search pads it.
template <int Width, int Height>
double measure_match(const BenchSetting& setting) {
  Cache cache({.device = setting.device, .threads = setting.threads});
  Context context(cache);
  const std::int64_t less = shrinking(setting);
  const Stack templates = normal_noise(context, cache, {256 / less, 256 / less}, 256);
  const Image image =
      with_last(context, normal_noise(context, cache, {Width / less, Height / less}, 1)[0], templates);
  const Shape padded{(image.shape().nx + 15) / 16 * 16, (image.shape().ny + 15) / 16 * 16};
  std::optional<BestMatches> maps;
  const auto work = [&] {
    maps = best_matches(context, clip(context, image, padded), templates, {.moments = true});
  };
  const double seconds = median_seconds(context, work, [&] { maps.reset(); });
  check_found(context, maps.value(), templates, "match");
  return static_cast<double>(templates.size()) / seconds;
}

}  // namespace

std::span<const CacheWorkload> match_workloads() {
  static const std::array<CacheWorkload, 3> all = {{{"pick", "micrographs/s", measure_pick},
                                                    {"match", "maps/s", measure_match<4096, 4096>},
                                                    {"match_k3", "maps/s", measure_match<5760, 4092>}}};
  return all;
}

}  // namespace imgcache::app
