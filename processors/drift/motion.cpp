#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/estimate_ctf.hpp>
#include <imgcache/processors/mean.hpp>
#include <imgcache/processors/motion.hpp>
#include <imgcache/processors/resample.hpp>

#include "drift/frame_matcher.hpp"
#include "drift/motion_fit.hpp"
#include "drift/separable.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr std::int64_t least_movie_side = 32;

void check_motion_options(const Stack& frames, const MotionOptions& options) {
  require_real("correct_motion", frames, 2, 2);
  if (frames.empty()) throw InvalidArgument("correct_motion needs at least one frame");
  if (shortest_side(frames.shape()) < least_movie_side)
    throw InvalidArgument("frames of " + to_string(frames.shape()) + " are too small to find their motion");
  if (options.gain) require_alike("correct_motion", frames, *options.gain);
  if (options.defects) require_alike("correct_motion", frames, *options.defects);
  require_positive("correct_motion", "the pixel size", options.pixel_size);
  require_positive("correct_motion", "the voltage", options.voltage);
  if (!(options.dose >= 0 && options.pre_exposure >= 0 && std::isfinite(options.dose + options.pre_exposure)))
    throw InvalidArgument("correct_motion needs doses that are finite and not negative");
  if (!(options.bin >= 1 && 2 * options.bin <= static_cast<double>(shortest_side(frames.shape()))))
    throw InvalidArgument("correct_motion needs a bin of at least 1, which leaves some pixels");
}

/// How often frames can be halved before their pixels pass a size, or their side falls below one.
int halvings_within(Shape shape, double pixel_size, double largest_pixel, std::int64_t least_side) {
  int halvings = 0;
  while (std::ldexp(pixel_size, halvings + 1) <= largest_pixel &&
         shortest_side(shape) >> (halvings + 1) >= least_side)
    ++halvings;
  return halvings;
}

std::vector<Drift> measure_motion(Context& context, const Stack& frames, const Detector& detector, Wear wear,
                                  bool local) {
  const int halvings = halvings_within(frames.shape(), wear.pixel_size, 2.6, 128);
  wear.pixel_size = std::ldexp(wear.pixel_size, halvings);
  const Stack reduced = reduced_frames(context, frames, halvings, detector.correction);
  const LitArea lit(frames.shape(), detector.hot.levels);

  // The search for whole frames needs only the coarse detail, and the less of it the larger they are.
  const int more = std::max(halvings_within(reduced.shape(), wear.pixel_size, 5.2, 256),
                            halvings_within(reduced.shape(), wear.pixel_size, 10.4, 384));
  Stack coarse = more > 0 ? reduced_frames(context, reduced, more) : reduced;
  if (const FrameRegion part = lit.rectangle(halvings + more); part.shape != coarse.shape())
    coarse = clip(context, coarse, part.shape, part.corner);
  const FrameMatcher matcher(context, coarse.shape());
  double unit = 0;
  Series series(context, coarse, unit);
  if (std::ranges::count_if(series.sightings, &Sighting::usable) < 2) {
    std::vector<Drift> still;
    for (const Sighting& own : series.sightings)
      still.push_back({.status = own.usable() ? Status::ok : own.status});
    return still;
  }
  matcher.search_among(series, true);

  const double scale = std::ldexp(1, more);
  const Point middle = median_position(series.sightings);
  for (Sighting& own : series.sightings) own.at = (own.at - middle) * scale;
  series.frames.images = reduced;
  series.searched.reset();
  series.pattern *= static_cast<float>(scale * scale);
  return fit_motion(context, series, lit, halvings, wear, local);
}

/// Mostly from sums of a few frames, in which the rings of the ice are strongest. Those of the molecules
/// outlast these, and are strongest in the whole sum.
Image movie_spectrum(Context& context, const Stack& frames, const Correction& correction,
                     std::span<const Drift> drift, const Wear& wear) {
  constexpr double dose_of_a_sum = 4;
  const auto count = static_cast<double>(frames.size());
  const std::int64_t length =
      std::llround(std::clamp(wear.dose > 0 ? dose_of_a_sum / wear.dose : count / 12, 1.0, count));
  const std::int64_t sums = frames.size() / length;
  const auto spectrum_of = [&](std::int64_t first, std::int64_t end) {
    const Image sum =
        plain_sum(context, frames.slice(first, end), correction, drift.subspan(first, end - first));
    return power_spectrum(context, sum, {.pixel_size = wear.pixel_size});
  };
  std::vector<Stack> spectra;
  for (std::int64_t i = 0; i < sums; ++i) {
    const std::int64_t first = i * frames.size() / sums;
    spectra.emplace_back(spectrum_of(first, (i + 1) * frames.size() / sums));
  }
  const Image whole =
      times(context, spectrum_of(0, frames.size()), 0.25 / std::sqrt(static_cast<double>(sums)));
  Image spectrum = plus(context, times(context, mean(context, concatenated_view(spectra)), 0.75), whole);
  spectrum.header() = spectra.front().header(0);
  return spectrum;
}

}  // namespace
}  // namespace detail

CorrectedMovie correct_motion(Context& context, const Stack& frames, const MotionOptions& options) {
  using namespace detail;
  check_motion_options(frames, options);
  Header header = basic_header(frames.header(0));
  if (options.pixel_size) header.set_pixel_size(*options.pixel_size);
  if (!header.pixel_size() && (options.dose > 0 || options.power_spectrum))
    throw InvalidArgument("correct_motion needs the pixel size, which the frames do not have");
  const Wear wear{options.dose, header.pixel_size().value_or(1), options.voltage};

  const Detector detector = examine_detector(context, frames, options.gain, options.defects);
  const Correction& correction = detector.correction;
  std::vector<Drift> drift = measure_motion(context, frames, detector, wear, options.local);

  const auto finished = [&](Image sum) {
    sum.header() = header;
    if (options.bin == 1) return sum;
    // The last rows and columns are dropped where that makes the pixel size right.
    const auto side = [&](std::int64_t length) {
      return 2 * static_cast<std::int64_t>(static_cast<double>(length) / (2 * options.bin) + 1e-6);
    };
    const Shape shape{side(sum.shape().nx), side(sum.shape().ny)};
    const auto covered = [&](std::int64_t length) {
      return std::llround(static_cast<double>(length) * options.bin);
    };
    Image binned = resample(context, clip(context, sum, {covered(shape.nx), covered(shape.ny)}, {}), shape);
    binned.header() = header;
    if (header.pixel_size()) binned.header().set_pixel_size(wear.pixel_size * options.bin);
    return binned;
  };
  const auto plain = [&] { return finished(plain_sum(context, frames, correction, drift)); };
  CorrectedMovie movie{
      options.dose > 0 ? finished(weighted_sum(context, frames, correction, drift, wear)) : plain(),
      {},
      {},
      {},
      detector.hot.list(context)};
  if (options.unweighted) movie.unweighted = plain();
  if (options.power_spectrum) movie.power_spectrum = movie_spectrum(context, frames, correction, drift, wear);
  movie.drift = std::move(drift);
  return movie;
}

}  // namespace imgcache
