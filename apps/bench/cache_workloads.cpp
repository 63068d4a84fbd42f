// The cache's own speed, and that of large images. Each of these has a cache of its own, and no box size.

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "bench/workloads.hpp"

namespace imgcache::app {
namespace {

/// Acquisitions a second, in turn over `entries` resident images.
double hits(const BenchSetting& setting, std::int64_t entries) {
  Cache cache({.device = setting.device, .slots = entries});
  Context context(cache);
  std::vector<Image> images;
  images.reserve(entries);
  for (std::int64_t i = 0; i < entries; ++i) {
    context.acquire(overwrite_gpu(images.emplace_back(cache, Shape{4, 4}))).release();
  }
  const std::int64_t rounds = std::max<std::int64_t>(16 * setting.count / entries, 1);
  const double seconds = median_seconds(context, [&] {
    for (std::int64_t round = 0; round < rounds; ++round) {
      for (const Image& image : images) context.acquire(read_gpu(image)).release();
    }
  });
  check_result(cache.counters().misses == 0 && cache.counters().hits >= rounds * entries, "hit");
  return static_cast<double>(rounds * entries) / seconds;
}

double hit_few(const BenchSetting& setting) { return hits(setting, 100); }

/// 2^20 entries at the full count.
double hit_many(const BenchSetting& setting) { return hits(setting, 64 * setting.count); }

/// Up to 4 GiB of noise.
std::vector<float> noise(const BenchSetting& setting, Shape shape, std::int64_t count) {
  std::vector<float> pixels(count * shape.size());
  const Simulation simulation({.box = shape.nx}, setting.threads);
  const std::int64_t distinct = std::min<std::int64_t>(count, 1024);
  simulation.draw_particles(0, distinct, pixels.data());
  for (std::int64_t i = distinct; i < count; ++i) {
    std::copy_n(pixels.data() + i % distinct * shape.size(), shape.size(), pixels.data() + i * shape.size());
  }
  return pixels;
}

constexpr Shape streamed_shape{128, 128};

double upload_pinned(const BenchSetting& setting) {
  Cache cache({.device = setting.device});
  Context context(cache);
  std::vector<float> pixels = noise(setting, streamed_shape, setting.count);
  const PageLock lock(setting.device, pixels);
  const Shape shape{streamed_shape.size(), setting.count};
  const Image source = Image::view_cpu(cache, shape, pixels.data());
  Image target = Image::on_gpu(context, shape);
  const double seconds =
      median_seconds(context, [&] { copy(context, source, target, {.to = Location::gpu}); });
  return static_cast<double>(pixels.size() * sizeof(float)) / seconds / 1e9;
}

/// Correlates a stack in host memory, four times the budget, batch by batch. Under the ring every sweep
/// uploads all of it.
double stream(const BenchSetting& setting) {
  const std::int64_t count = 4 * std::max<std::int64_t>(setting.count, 64);
  const std::int64_t bytes = count * streamed_shape.size() * std::int64_t{sizeof(float)};
  Cache cache({.device = setting.device,
               .gpu_memory = bytes / 4,
               .policy = make_policy("ring"),
               .threads = setting.threads,
               .log = [](const std::string& /*thrashing*/) {}});
  Context context(cache);
  const Stack stack(cache, streamed_shape, noise(setting, streamed_shape, count));
  const Image reference = stack[0].clone();
  std::int64_t before = 0;
  const auto sweep = [&] {
    before = cache.counters().bytes_uploaded;
    stack.for_each_batch([&](const Stack& batch, std::int64_t /*first*/) { ccf(context, batch, reference); });
  };
  const double seconds = median_seconds(context, sweep);
  const std::int64_t uploaded = std::min(cache.counters().bytes_uploaded - before, bytes);
  check_result(uploaded > bytes / 2, "stream");
  return static_cast<double>(uploaded) / seconds / 1e9;
}

/// Maps of large images against one reference: by default 4 GiB of them. The CPU gets smaller ones.
template <int Width, int Height, int Depth = 1>
double large_maps(const BenchSetting& setting) {
  const Shape full{Width, Height, Depth};
  const int shrink = setting.device.kind() == DeviceKind::cuda ? 1 : Depth > 1 ? 4 : 8;
  const Shape shape{Width / shrink, Height / shrink, std::max(Depth / shrink, 1)};
  Cache cache({.device = setting.device, .threads = setting.threads});
  Context context(cache);
  std::vector<float> pixels(shape.size());
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& pixel : pixels) pixel = uniform(random);
  const Image reference(cache, shape, pixels);
  Stack images(cache, shape, std::max<std::int64_t>(setting.count * 65536 / full.size(), 2));
  context.acquire(read_gpu(reference)).release();
  for (std::int64_t i = 0; i < images.size(); ++i) images.set(i, reference);
  std::optional<Stack> maps;
  const double seconds = median_seconds(
      context, [&] { maps = ccf(context, images, reference); }, [&] { maps.reset(); });
  const Peak peak = find_peak(context, (*maps)[images.size() - 1], {.max_shift = 8});
  check_result(std::abs(peak.dx) + std::abs(peak.dy) + std::abs(peak.dz) < 0.01,
               "maps of " + to_string(shape));
  return static_cast<double>(images.size()) / seconds;
}

}  // namespace

std::span<const CacheWorkload> cache_workloads() {
  static constexpr std::array all = {CacheWorkload{"hit_few", "calls/s", hit_few},
                                     CacheWorkload{"hit_many", "calls/s", hit_many},
                                     CacheWorkload{"upload_pinned", "GB/s", upload_pinned},
                                     CacheWorkload{"stream", "GB/s", stream},
                                     CacheWorkload{"image_512", "images/s", large_maps<512, 512>},
                                     CacheWorkload{"image_1024", "images/s", large_maps<1024, 1024>},
                                     CacheWorkload{"micrograph", "images/s", large_maps<4096, 4096>},
                                     CacheWorkload{"micrograph_k3", "images/s", large_maps<5760, 4092>},
                                     CacheWorkload{"volume_64", "images/s", large_maps<64, 64, 64>},
                                     CacheWorkload{"volume", "images/s", large_maps<256, 256, 256>}};
  return all;
}

}  // namespace imgcache::app
