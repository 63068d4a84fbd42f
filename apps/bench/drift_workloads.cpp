#include <bit>
#include <cmath>
#include <imgcache/processors/motion.hpp>
#include <random>
#include <thread>

#include "bench/workloads.hpp"

namespace imgcache::app {
namespace {

/// Coarse and fine detail, with a deviation of 1.
Image random_scene(Context& context, Cache& cache, std::int64_t side) {
  std::vector<float> pixels(side * side);
  std::minstd_rand random(1);
  for (float& pixel : pixels) pixel = std::uniform_real_distribution<float>(-1, 1)(random);
  const Image noise = Stack(cache, {side, side}, pixels)[0];
  const auto blurred = [&](double period) {
    return normalise(context, filter(context, noise, {.lowpass = period, .pixel_size = 1}));
  };
  return normalise(context, plus(context, blurred(5), blurred(20)));
}

/// A random walk, with a bend of so many pixels that sets in early.
std::vector<Drift> random_drift(std::int64_t frames, double step, float bend) {
  std::minstd_rand random(2);
  std::normal_distribution<double> normal(0, step);
  std::vector<Drift> drift(1);
  while (std::ssize(drift) < frames) {
    Drift next{0.995 * drift.back().dx + normal(random), 0.995 * drift.back().dy + normal(random)};
    const float size = bend * (1 - std::exp(-static_cast<float>(drift.size()) / 6));
    if (bend > 0) next.local = {size, 0, 0, size, -size, 0, 0, -size};
    drift.push_back(std::move(next));
  }
  return drift;
}

/// Counts with shot noise, which are on the device.
template <class T>
Stack counted_frames(Context& context, Cache& cache, std::int64_t side, std::span<const Drift> drift,
                     float counts, float contrast) {
  const Image scene = random_scene(context, cache, side);
  const std::int64_t size = side * side;
  std::vector<T> pixels(drift.size() * size);
  const std::size_t together = std::max(std::thread::hardware_concurrency(), 1U);
  for (std::size_t first = 0; first < drift.size(); first += together) {
    std::vector<std::jthread> threads;
    for (std::size_t frame = first; frame < std::min(first + together, drift.size()); ++frame) {
      threads.emplace_back(
          [&, frame, moved = undo_drift(context, scene, drift.subspan(frame, 1)).to_vector()] {
            std::mt19937_64 random(frame);
            for (T* to = &pixels[frame * size]; const float value : moved) {
              // 48 coins are nearly Gaussian, and the other bits round without a bias.
              const std::uint64_t bits = random();
              const auto noise = static_cast<float>(std::popcount(bits >> 16) - 24) * std::sqrt(counts / 12);
              *to++ = static_cast<T>(std::max(
                  counts * (1 + contrast * value) + noise + static_cast<float>(bits & 0xFFFF) / 65536, 0.0F));
            }
          });
    }
  }
  return concatenate(context,
                     {Stack(cache, {side, side}, std::as_bytes(std::span(pixels)), pixel_type_of<T>())});
}

/// The frames were moved back by `undone`, so they have the opposite drift.
double rms_error(std::span<const Drift> found, std::span<const Drift> undone) {
  double squares = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Shift own = found[i].at(0.2, 0.3);
    const Shift back = undone[i].at(0.2, 0.3);
    squares += std::pow(own.dx + back.dx, 2) + std::pow(own.dy + back.dy, 2);
  }
  return std::sqrt(squares / static_cast<double>(found.size()));
}

double measure_lapse(const BenchSetting& setting) {
  Cache cache({.device = setting.device, .threads = setting.threads});
  Context context(cache);
  const auto undone = random_drift(std::max<std::int64_t>(setting.count / 8, 16), 0.7, 0);
  const Stack frames = counted_frames<std::uint16_t>(context, cache, 512, undone, 5, 0.15F);
  std::vector<Drift> found;
  std::optional<Stack> still;
  const auto work = [&] {
    found = find_drift(context, frames);
    still = undo_drift(context, frames, found);
  };
  const double seconds = median_seconds(context, work, [&] { still.reset(); });
  check_result(rms_error(found, undone) < 0.1, "lapse");
  return static_cast<double>(frames.size()) / seconds;
}

double measure_movie(const BenchSetting& setting) {
  Cache cache({.device = setting.device, .threads = setting.threads});
  Context context(cache);
  const std::int64_t side = setting.count >= 4096 ? 4096 : 768;
  const auto undone = random_drift(40, 0.5, 4);
  const Stack frames = counted_frames<std::uint8_t>(context, cache, side, undone, 1.4F, 0.04F);
  Image gain(cache, frames.shape());
  fill(context, gain, 1.5);
  std::optional<CorrectedMovie> movie;
  const auto work = [&] {
    movie = correct_motion(context, frames, {.dose = 1.25, .pixel_size = 1.06, .gain = gain});
  };
  const double seconds = median_seconds(context, work, [&] { movie.reset(); });
  check_result(rms_error(movie.value().drift, undone) < 0.5, "movie");
  return 1 / seconds;
}

}  // namespace

std::span<const CacheWorkload> drift_workloads() {
  static const std::array<CacheWorkload, 2> all = {
      {{"lapse", "frames/s", measure_lapse}, {"movie", "movies/s", measure_movie}}};
  return all;
}

}  // namespace imgcache::app
