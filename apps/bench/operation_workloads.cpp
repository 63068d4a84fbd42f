#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "bench/workloads.hpp"

namespace imgcache::app {
namespace {

constexpr std::int64_t distinct_images = 7;

double width(const Stack& images) { return static_cast<double>(images.shape().nx); }

Stack shifted_apart(Context& context, const Stack& images) {
  std::vector<Shift> shifts(images.size());
  for (std::int64_t i = 0; i < images.size(); ++i)
    shifts[i] = {0.37 * static_cast<double>(i % distinct_images), -1.2};
  return shift(context, images, shifts);
}

/// The last image, scaled by its result.
Stack by_statistics(Context& context, const Stack& images) {
  return times(context, images[images.size() - 1], statistics(context, images).back().sigma);
}

}  // namespace

std::span<const OperationWorkload> operation_workloads() {
  using In = const Stack&;
  static const std::array<OperationWorkload, 18> all = {{
      {"normalise", [](Context& c, In in) { return normalise(c, in); }},
      {"normalise_background", [](Context& c, In in) { return normalise(c, in, {0.75 * width(in)}); }},
      {"mask", [](Context& c, In in) { return mask(c, in, {0.75 * width(in)}); }},
      {"plus_number", [](Context& c, In in) { return plus(c, in, 2.5); }},
      {"times_image", [](Context& c, In in) { return times(c, in, in[0]); }},
      {"statistics", by_statistics},
      {"sum", [](Context& c, In in) { return Stack(sum(c, in)); }},
      {"mean", [](Context& c, In in) { return Stack(mean(c, in)); }},
      {"variance", [](Context& c, In in) { return Stack(variance(c, in)); }},
      {"radial_profile", [](Context& c, In in) { return radial_profile(c, in); }},
      {"lowpass", [](Context& c, In in) { return filter(c, in, {.lowpass = 8, .pixel_size = 1.5}); }},
      {"whiten", [](Context& c, In in) { return filter(c, in, {.whiten = true}); }},
      {"bin",
       [](Context& c, In in) {
         return resample(c, in, {in.shape().nx / 2, in.shape().ny / 2});
       }},
      {"shift",
       [](Context& c, In in) {
         return shift(c, in, {0.37, -1.2});
       }},
      {"shift_each", shifted_apart},
      {"ctf_flip", [](Context& c, In in) { return apply_ctf(c, in, CtfOperation::flip); }},
      {"ctf_multiply", [](Context& c, In in) { return apply_ctf(c, in, CtfOperation::multiply); }},
      {"frc", [](Context& c, In in) { return frc(c, in, in[0]); }},
  }};
  return all;
}

Stack operation_input(Cache& cache, Context& context, std::int64_t box, std::int64_t count) {
  std::vector<float> pixels(distinct_images * box * box);
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same noise each time
  std::ranges::generate(pixels, [&] { return std::uniform_real_distribution<float>(-1, 2)(random); });
  // Whole rounds of them, so that the first round stands for all.
  std::vector<std::int64_t> positions(
      distinct_images * std::max<std::int64_t>(count * 128 * 128 / (box * box) / distinct_images, 1));
  for (std::size_t i = 0; i < positions.size(); ++i)
    positions[i] = static_cast<std::int64_t>(i) % distinct_images;
  Stack images = select(context, Stack(cache, {box, box}, pixels), positions);
  for (std::int64_t i = 0; i < images.size(); ++i) {
    Header header;
    header.set_pixel_size(1.5);
    const double defocus = 9000 + 2000 * static_cast<double>(positions[i]);
    header.set_ctf({.defocus_u = defocus, .defocus_v = defocus + 400, .defocus_angle = 30});
    images.set_header(i, std::move(header));
  }
  return images;
}

double measure_operation(const OperationWorkload& workload, Context& context, const Stack& images) {
  std::optional<Stack> result;
  const double seconds = median_seconds(
      context, [&] { result = workload.run(context, images); }, [&] { result.reset(); });

  Cache host({.device = Device::cpu()});
  Context on_host(host);
  const Stack expected = workload.run(on_host, concatenate(on_host, {images.slice(0, distinct_images)}));
  Image last = (*result)[result->size() - 1].clone(host);
  if (workload.name == "sum")
    scale(on_host, last, static_cast<float>(distinct_images) / static_cast<float>(images.size()));
  const Statistics wanted = statistics(on_host, expected[expected.size() - 1]);
  const Statistics error = statistics(on_host, minus(on_host, last, expected[expected.size() - 1]));
  check_result(std::hypot(error.mean, error.sigma) < 1e-5 * std::hypot(wanted.mean, wanted.sigma),
               workload.name);
  return static_cast<double>(images.size()) / seconds;
}

}  // namespace imgcache::app
