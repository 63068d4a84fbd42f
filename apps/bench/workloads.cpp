// The workloads of bench/cufft_baseline.cu and bench/torch_baseline.py. As there, nothing that is computed
// from the images outlives a repeat.

#include "bench/workloads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "support/interrupt.hpp"

namespace imgcache::app {
namespace {

constexpr std::int64_t peak_references = 256;
constexpr std::int64_t align_references = 64;

Stack make_resident(Cache& cache, Context& context, Shape shape, std::int64_t count,
                    const std::function<void(std::int64_t, std::int64_t, float*)>& draw) {
  Stack stack(cache, shape, count);
  stack.for_each_batch([&](const Stack& batch, std::int64_t first) {
    {
      const auto pixels = context.acquire(overwrite_cpu(batch));
      draw(first, batch.size(), pixels.data());
    }
    context.acquire(modify_gpu(batch)).release();
  });
  return stack;
}

double seconds_of(BenchData& data, const std::function<void()>& work,
                  const std::function<void()>& reset = {}) {
  return median_seconds(data.context, work, reset, data.once ? 0 : 5);
}

/// The first of the particles: one in `share`.
Stack some(const BenchData& data, std::int64_t share) {
  return data.particles.slice(0, std::max<std::int64_t>(data.particles.size() / share, 1));
}

/// Checks two values of a map against direct sums. Clones keep the benchmark's stacks where they are.
bool is_map_of(const Image& map, const Image& image, const Image& reference) {
  const std::vector<float> a = image.clone().to_vector();
  const std::vector<float> b = reference.clone().to_vector();
  const std::vector<float> values = map.clone().to_vector();
  const auto power = [](const auto& x) { return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); };
  const std::int64_t n = map.shape().nx;
  const auto is_right_at = [&](std::int64_t dx, std::int64_t dy) {
    double sum = 0;
    for (std::int64_t i = 0; i < n * n; ++i) sum += double{a[(i / n + dy) % n * n + (i + dx) % n]} * b[i];
    return std::abs(values[dy * n + dx] - sum) <= 2e-6 * std::sqrt(power(a) * power(b));
  };
  return is_right_at(0, 0) && is_right_at(3, n - 5);
}

double maps(BenchData& data) {
  const Image reference = data.references[0];
  std::optional<Stack> result;
  const double seconds = seconds_of(
      data, [&] { result = ccf(data.context, data.particles, reference); }, [&] { result.reset(); });
  const std::int64_t last = data.particles.size() - 1;
  check_result(is_map_of((*result)[last], data.particles[last], reference), "maps");
  return static_cast<double>(data.particles.size()) / seconds;
}

double peaks(BenchData& data) {
  const Stack images = some(data, 4);
  const MatchOptions options{.max_shift = images.shape().nx / 8};
  std::vector<Match> result;
  const double seconds =
      seconds_of(data, [&] { result = ccf_peaks(data.context, images, data.references, options); });
  const Match& found = result.back();
  const Image map = ccf(data.context, images[images.size() - 1], data.references[found.reference]);
  const Peak peak = find_peak(data.context, map, {.max_shift = options.max_shift});
  check_result(std::hypot(peak.dx - found.dx, peak.dy - found.dy) < 0.05, "peaks");
  if (!data.once) {
    const Stack sample = images.slice(0, std::min<std::int64_t>(images.size(), 256));
    const auto exact =
        ccf_peaks(data.context, sample, data.references, {.max_shift = options.max_shift, .exact = true});
    check_result(
        std::equal(exact.begin(), exact.end(), result.begin(),
                   [](const Match& a, const Match& b) { return std::abs(a.score - b.score) < 1e-5; }),
        "peaks");
  }
  return static_cast<double>(images.size() * data.references.size()) / seconds;
}

double footprints(BenchData& data) {
  const Stack images = some(data, 2);
  std::optional<Stack> result;
  const auto reset = [&] {
    result.reset();
    data.cache.forget_derived();
  };
  const std::int64_t remembered = data.cache.counters().derived_hits;
  const double seconds = seconds_of(
      data, [&] { result = footprint(data.context, images); }, reset);
  const std::int64_t last = images.size() - 1;
  Image difference = footprint(data.context, images[last].clone());
  const double scale = statistics(data.context, difference).sigma;
  subtract(data.context, difference, (*result)[last]);
  check_result(statistics(data.context, difference).sigma < 1e-4 * scale &&
                   data.cache.counters().derived_hits == remembered,
               "footprints");
  reset();
  return static_cast<double>(images.size()) / seconds;
}

double single(BenchData& data) {
  std::vector<Image> images;
  for (std::int64_t i = 0; i < std::min<std::int64_t>(data.particles.size(), data.once ? 1 : 1000); ++i) {
    images.push_back(data.particles[i].clone());
  }
  const Image reference = data.references[0].clone();
  std::optional<Image> map;
  const auto one_by_one = [&] {
    for (const Image& image : images) map = ccf(data.context, image, reference);
  };
  // A run takes only milliseconds of the host, so more of them are needed for a steady median.
  const bool is_brief = data.context.device().kind() == DeviceKind::cuda;
  const double seconds = median_seconds(data.context, one_by_one, {}, data.once ? 0 : is_brief ? 25 : 5);
  check_result(is_map_of(*map, images.back(), reference), "single");
  return static_cast<double>(images.size()) / seconds;
}

double share_right(const BenchData& data, const std::vector<Alignment>& found) {
  std::int64_t right = 0;
  for (std::int64_t i = 0; i < std::ssize(found); ++i)
    right += static_cast<int>(data.simulation.truth(i).matches(found[i].reference, found[i].pose));
  return static_cast<double>(right) / static_cast<double>(found.size());
}

/// The baselines prepare their references beforehand; here that is timed too.
double time_alignment(BenchData& data, AlignMethod method, std::string_view workload) {
  const Stack images = some(data, 4);
  const Stack references = data.references.slice(0, align_references);
  AlignOptions options{.method = method, .max_shift = images.shape().nx / 16};
  std::vector<Alignment> result;
  const double seconds = seconds_of(data, [&] { result = align(data.context, images, references, options); });
  check_result(images.size() < 64 || images.shape().nx < 64 || share_right(data, result) > 0.1, workload);
  // A tiny box holds too little signal, and a tiny sample too few poses, to judge by. On the CPU the exact
  // search would take minutes.
  if (!data.once && data.context.device().kind() == DeviceKind::cuda && images.size() >= 256 &&
      images.shape().nx >= 64) {
    result.resize(std::min<std::size_t>(result.size(), 2048));
    options.exact = true;
    const double exact =
        share_right(data, align(data.context, images.slice(0, std::ssize(result)), references, options));
    fmt::print(stderr, "{} at box {}: {:.3f} of the poses are right, and {:.3f} with --exact\n", workload,
               images.shape().nx, share_right(data, result), exact);
    check_result(share_right(data, result) >= exact - 0.01, workload);
  }
  return static_cast<double>(images.size() * references.size()) / seconds;
}

double align_footprint(BenchData& data) {
  return time_alignment(data, AlignMethod::footprint, "align_footprint");
}
double align_exhaustive(BenchData& data) {
  return time_alignment(data, AlignMethod::exhaustive, "align_exhaustive");
}

}  // namespace

BenchData::BenchData(Cache& its_cache, Context& its_context, std::int64_t box, std::int64_t count,
                     int threads)
    : cache(its_cache),
      context(its_context),
      simulation({.box = box, .views = align_references, .snr = 0.05, .max_shift = box / 16}, threads),
      particles(
          make_resident(cache, context, simulation.shape(), count,
                        [&](auto first, auto images, float* pixels) {
                          // Only the first quarter is ever aligned, and drawing is slow, so the rest of each
                          // batch repeats.
                          const std::int64_t drawn = std::clamp<std::int64_t>(count / 4 - first, 1, images);
                          simulation.draw_particles(first, drawn, pixels);
                          for (std::int64_t i = drawn; i < images; ++i)
                            std::copy_n(pixels + i % drawn * box * box, box * box, pixels + i * box * box);
                        })),
      references(make_resident(cache, context, simulation.shape(), peak_references,
                               [&](auto first, auto images, float* pixels) {
                                 // The true references come first; further particles make up the number.
                                 for (std::int64_t i = first; i < first + images; ++i, pixels += box * box) {
                                   if (i < align_references) simulation.draw_references(i, 1, pixels);
                                   if (i >= align_references) simulation.draw_particles(count + i, 1, pixels);
                                 }
                               })) {}

std::span<const Workload> workloads() {
  static constexpr std::array all = {Workload{"maps", "images/s", maps},
                                     Workload{"peaks", "pairs/s", peaks},
                                     Workload{"footprints", "images/s", footprints},
                                     Workload{"single", "calls/s", single},
                                     Workload{"align_footprint", "pairs/s", align_footprint},
                                     Workload{"align_exhaustive", "pairs/s", align_exhaustive}};
  return all;
}

double measure_alignment(Context& context, const Stack& particles, const Stack& references, bool once) {
  particles.for_each_batch(
      [&](const Stack& batch, std::int64_t /*first*/) { context.acquire(read_gpu(batch)).release(); });
  AlignOptions options{.max_shift = particles.shape().nx / 16};
  std::vector<Alignment> found;
  const double seconds = median_seconds(
      context, [&] { found = align(context, particles, references, options); }, {}, once ? 0 : 5);
  if (!once) {
    // Nobody knows the true poses, so the exact search is the judge.
    options.exact = true;
    const std::int64_t sample = context.device().kind() == DeviceKind::cuda ? 2048 : 8;
    const std::vector<Alignment> exact = Aligner(context, particles, references, options)
                                             .align(particles.slice(0, std::min(particles.size(), sample)));
    double same = 0;
    double lost = 0;
    double whole = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const Simulation::Truth best{exact[i].reference, exact[i].pose};
      same += static_cast<double>(best.matches(found[i].reference, found[i].pose));
      lost += exact[i].score - found[i].score;
      whole += exact[i].score;
    }
    if (!(whole > 0)) throw InvalidArgument("no particle of the sample could be aligned");
    fmt::print(stderr, "align: {:.3f} of the poses are those of --exact, and the scores {:.4f} of its\n",
               same / static_cast<double>(exact.size()), 1 - lost / whole);
    check_result(lost <= 0.01 * whole, "align");
  }
  return static_cast<double>(particles.size() * references.size()) / seconds;
}

void check_result(bool right, std::string_view workload) {
  if (!right) throw Error(fmt::format("the result of the workload {} is wrong", workload));
}

double median_seconds(Context& context, const std::function<void()>& work, const std::function<void()>& reset,
                      int repeats) {
  std::vector<double> times(1 + repeats);
  for (double& time : times) {
    throw_if_interrupted();
    if (reset) reset();
    context.synchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    context.synchronize();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return times[times.size() / 2];
}

}  // namespace imgcache::app
