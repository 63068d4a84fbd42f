#include <fmt/core.h>

#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/core/interruption.hpp>
#include <imgcache/processors/match.hpp>

#include "common/pixels.hpp"
#include "image/require.hpp"
#include "ops/optics.hpp"
#include "pick/calibration.hpp"

namespace imgcache {

using namespace detail;

namespace {

void check_picked_image(const Image& image) {
  require_real("match", image, 2, 2);
  for_each_optics(image, WithCtf::no, std::nullopt, [](std::int64_t /*position*/, const Optics& optics) {
    if (!optics.square_pixels)
      throw InvalidArgument("match needs square pixels, and the image's differ between the axes");
  });
}

void check_pick_options(const PickOptions& options, const std::optional<Stack>& templates, Shape image) {
  if (templates) {
    require_real("match", *templates, 2, 2);
    if (templates->empty()) throw InvalidArgument("match needs at least one template");
  } else if (options.diameter == 0) {
    throw InvalidArgument("match needs the diameter of the blobs");
  }
  if (options.diameter != 0 &&
      !(options.diameter >= 2 && options.diameter <= 2 * static_cast<double>(shortest_side(image)))) {
    throw InvalidArgument(
        fmt::format("match: a diameter of {:g} pixels is under 2, or too large for images of {}",
                    options.diameter, to_string(image)));
  }
  if (options.step && !(*options.step >= 0.1 && *options.step <= 360))
    throw InvalidArgument(
        fmt::format("match: the step must be from 0.1 to 360 degrees, not {:g}", *options.step));
  if (options.threshold && std::isnan(*options.threshold))
    throw InvalidArgument("match: the threshold is not a number");
  if (options.min_distance && !(*options.min_distance >= 0 && std::isfinite(*options.min_distance)))
    throw InvalidArgument(
        fmt::format("match: the least distance must be 0 or more, not {:g}", *options.min_distance));
}

/// 1 unless both are known.
double size_ratio(std::optional<double> pixel_size, std::optional<double> unit) {
  const double ratio = pixel_size && unit ? *pixel_size / *unit : 1;
  if (ratio < 0.01 || ratio > 100)
    throw InvalidArgument(
        fmt::format("match: pixel sizes of {:g} and {:g} angstroms are too far apart", *pixel_size, *unit));
  return std::abs(ratio - 1) <= same_scale ? 1 : ratio;
}

}  // namespace

struct Picker::State {
  State(Context& its_context, const Image& first, std::optional<Stack> its_templates,
        const PickOptions& its_options)
      : context(its_context),
        options(its_options),
        pixel_size(first.header().pixel_size()),
        given(std::move(its_templates)),
        templates(prepare(1, notes)) {}

  Context& context;
  PickOptions options;
  std::optional<double> pixel_size;
  std::optional<Stack> given;
  std::vector<std::string> notes;
  TemplateSet templates;
  Calibration calibration;

  double scale_of(const Image& image) const { return size_ratio(pixel_size, image.header().pixel_size()); }

  /// For images with `scale` pixels to one of the first image's.
  TemplateSet prepare(double scale, std::vector<std::string>& said) const {
    PickOptions scaled = options;
    scaled.diameter *= scale;
    const bool plain = options.method == MatchMethod::ncc;
    if (!given)
      return plain ? plain_blob(context, scaled.diameter) : blob_templates(context, scaled.diameter);
    std::optional<double> own = given->header(0).pixel_size();
    // Programs that know no pixel size write 1, which cannot be meant beside a light microscope's.
    if (own == 1 && pixel_size > 100) own.reset();
    if (own.has_value() != pixel_size.has_value())
      said.push_back(fmt::format("the {} have no pixel size: took it as that of the {}",
                                 own ? "images" : "templates", own ? "templates" : "images"));
    const double zoom = size_ratio(own, pixel_size);
    if (zoom != 1)
      said.push_back(
          fmt::format("rescaled the templates from {:.4g} to {:.4g} angstroms a pixel", *own, *pixel_size));
    return (plain ? plain_templates : likelihood_templates)(context, *given, zoom * scale, scaled, said);
  }
};

Picker::Picker(Context& context, std::span<const Image> sample, const std::optional<Stack>& templates,
               const PickOptions& options) {
  if (sample.empty()) throw InvalidArgument("match needs at least one image");
  for (const Image& image : sample) check_picked_image(image);
  check_pick_options(options, templates, sample.front().shape());
  state_ = std::make_unique<State>(context, sample.front(), templates, options);
  const double diameter = state_->templates.diameter;
  const auto is_too_small = [&](const Image& image) {
    return diameter * state_->scale_of(image) > static_cast<double>(longest_side(image.shape()));
  };
  if (templates && std::ranges::all_of(sample, is_too_small)) {
    throw InvalidArgument(
        fmt::format("match: the templates' objects are {:.0f} pixels across, and do not fit in an image of "
                    "{}; the images come first, and the templates last",
                    diameter, to_string(sample.front().shape())));
  }
  std::vector<SampleImage> scaled;
  // Every third in turn, as the first few may be enough.
  for (std::size_t first = 0; first < 3; ++first) {
    for (std::size_t i = first; i < sample.size(); i += 3)
      scaled.push_back({sample[i], state_->scale_of(sample[i])});
  }
  const auto calibrate = options.method == MatchMethod::ncc ? calibrate_correlation : calibrate_likelihood;
  state_->calibration = calibrate(context, scaled, state_->templates, options, state_->notes);
}

Picker::Picker(Picker&&) noexcept = default;
Picker& Picker::operator=(Picker&&) noexcept = default;
Picker::~Picker() = default;

Contrast Picker::contrast() const { return state_->calibration.sign < 0 ? Contrast::dark : Contrast::bright; }
bool Picker::contrast_is_assumed() const { return state_->calibration.sign_is_assumed; }
double Picker::threshold() const { return state_->calibration.threshold; }
const std::vector<std::string>& Picker::notes() const { return state_->notes; }

Matches Picker::pick(const Image& image) {
  check_picked_image(image);
  const State& state = *state_;
  const double scale = state.scale_of(image);
  const bool plain = state.options.method == MatchMethod::ncc;
  std::vector<std::string> said_before;
  const std::optional<TemplateSet> own =
      plain && scale != 1 ? std::optional(state.prepare(scale, said_before)) : std::nullopt;
  const TemplateSet& templates = own ? *own : state.templates;
  const ScoreRequest request{
      scale, scale * state.options.min_distance.value_or(usual_distance * state.templates.diameter),
      state.calibration.sign, state.options.map};
  Scored scored = plain ? correlation_scores(state.context, image, templates, request)
                        : likelihood_scores(
                              state.context,
                              field_for(state.context, image, templates, scale, state.calibration.obstacles),
                              image.shape(), templates, request);

  Matches matches{.threshold = threshold(), .map = std::move(scored.map)};
  const std::int64_t angles = std::ssize(templates.angles);
  for (const Summit& at : scored.summits) {
    if (at.score >= matches.threshold) {
      matches.picks.push_back({at.x, at.y, templates.references[at.which / angles],
                               templates.angles[at.which % angles], at.score});
    } else {
      matches.passed_over.push_back(static_cast<float>(at.score));
    }
  }
  if (const auto pixel_size = image.header().pixel_size(); pixel_size && matches.map)
    matches.map->header().set_pixel_size(*pixel_size);
  return matches;
}

std::vector<std::int64_t> match_sample(std::int64_t count) {
  const std::int64_t taken = std::min<std::int64_t>(count, 8);
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < taken; ++i) positions.push_back(count / taken * i + count % taken * i / taken);
  return positions;
}

std::vector<Matches> match(Context& context, const Stack& images, const std::optional<Stack>& templates,
                           const PickOptions& options) {
  std::vector<Image> sample;
  for (const std::int64_t position : match_sample(images.size())) sample.push_back(images[position]);
  Picker picker(context, sample, templates, options);
  std::vector<Matches> all;
  images.for_each_batch([&](const Stack& batch, std::int64_t /*position*/) {
    for (const Image& image : batch) {
      Interruption::check();
      all.push_back(picker.pick(image));
    }
  });
  return all;
}

}  // namespace imgcache
