#include <fmt/format.h>

#include <imgcache/core/error.hpp>
#include <imgcache/core/interruption.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/processors/map_search.hpp>

#include "image/batches.hpp"
#include "image/require.hpp"
#include "ops/optics.hpp"
#include "pick/calibration.hpp"
#include "pick/spacing.hpp"
#include "project/symmetry.hpp"
#include "search/follow_up.hpp"
#include "search/leads.hpp"
#include "search/scan_part.hpp"

namespace imgcache {

using namespace detail;

namespace {

Optics optics_for_search(const Image& image) {
  return find_optics(image, WithCtf::yes, [](const Optics& /*any*/) { return true; }).value();
}

void check_search(std::span<const Image> sample, const Image& map, const MapSearchOptions& options) {
  if (sample.empty()) throw InvalidArgument("match needs at least one image");
  require_real("match with a map", map, 3, 3);
  if (options.diameter != 0) require_positive("match", "the diameter", options.diameter);
  if (options.min_distance != 0) require_positive("match", "the least distance", options.min_distance);
  for (const auto& step : {options.step, options.in_plane_step}) {
    if (step && !(*step >= 0.1 && *step <= 180))
      throw InvalidArgument("match: the step must be from 0.1 to 180 degrees");
  }
  if (!(options.defocus_range >= 0 && options.defocus_range <= 10'000))
    throw InvalidArgument("match: the defocus range must be from 0 to 10,000 angstroms");
  if (!std::isfinite(options.threshold.value_or(0)))
    throw InvalidArgument("match: the threshold must be finite");
  symmetry_rotations(options.symmetry);
}

/// A template that overlaps a strong molecule takes some of its score, so it must clear the threshold by
/// more.
bool is_echo(const Pick& pick, std::span<const Pick> better, double diameter, double one_false) {
  return std::ranges::any_of(better, [&](const Pick& other) {
    const double overlap = 1 - std::hypot(pick.x - other.x, pick.y - other.y) / (1.2 * diameter);
    return overlap > 0 && other.score > 2 * one_false &&
           pick.score < one_false + 0.5 * overlap * (other.score - one_false);
  });
}

/// The side of a voxel in the pixels of an image.
double voxel_in(std::optional<double> pixel_size, std::optional<double> voxel_size) {
  return pixel_size && voxel_size ? *voxel_size / *pixel_size : 1;
}

}  // namespace

void SearchTally::merge(const SearchTally& other) {
  if (best.empty()) *this = other;
  if (other.best.empty()) return;
  if (other.best.size() != best.size() || other.which.size() != best.size() || which.size() != best.size())
    throw InvalidArgument("the tallies are of different searches");
  for (std::size_t i = 0; i < best.size(); ++i) {
    const bool loses = other.best[i] > best[i] || (other.best[i] == best[i] && other.which[i] < which[i]);
    which[i] = loses ? other.which[i] : which[i];
    best[i] = loses ? other.best[i] : best[i];
  }
}

struct MapSearch::Model {
  Model(Context& its_context, std::span<const Image> sample, const Image& volume,
        const MapSearchOptions& its_options)
      : context(its_context),
        options(its_options),
        pixel_size(sample.front().header().pixel_size()),
        voxel_size(volume.header().pixel_size()),
        first_voxel(voxel_in(pixel_size, voxel_size)),
        map(SearchModel::of(context, volume, options.diameter / first_voxel)),
        min_distance(options.min_distance.value_or(usual_distance * map.diameter * first_voxel) /
                     first_voxel) {
    if (pixel_size.has_value() != voxel_size.has_value())
      notes.push_back(
          fmt::format("the {} no pixel size, so the map's voxels are taken to be the images' pixels",
                      pixel_size ? "map states" : "images state"));
    if (map.is_inverted) notes.emplace_back("inverted the map, which shows a dark molecule");
    if (options.diameter == 0) {
      notes.push_back(fmt::format("the molecule is {:.0f} pixels across{}", map.diameter * first_voxel,
                                  voxel_size ? fmt::format(", or {:.0f} A by the map's voxels of {:.4g} A",
                                                           map.diameter * *voxel_size, *voxel_size)
                                             : ""));
    }
    // Coarse pixels lack the detail that repays the standard steps.
    const double coarseness =
        std::pow(std::max({pixel_size.value_or(0), voxel_size.value_or(0), 1.5}) / 1.5, 2);
    steps.between_directions = options.step.value_or(std::min(steps.between_directions * coarseness, 10.0));
    steps.between_turns =
        options.in_plane_step.value_or(options.step.value_or(0.6 * steps.between_directions));
    if (!options.step) {
      notes.push_back(fmt::format("directions are {:.2g} degrees apart, and turns in the plane {:.2g}",
                                  steps.between_directions, steps.between_turns));
    }
    if (options.contrast) return;
    const Picker picker(context, sample, map.views,
                        {.diameter = map.diameter * first_voxel, .step = 20, .threshold = 0});
    contrast = picker.contrast();
    contrast_is_assumed = picker.contrast_is_assumed();
    if (contrast_is_assumed) {
      notes.push_back(
          fmt::format("the images do not show whether molecules are dark or bright: took them as {}",
                      contrast == Contrast::dark ? "dark" : "bright"));
    }
  }

  Context& context;
  MapSearchOptions options;
  std::optional<double> pixel_size;  ///< of the first image
  std::optional<double> voxel_size;
  double first_voxel;  ///< in the first image's pixels
  SearchModel map;
  double min_distance;  ///< in voxels
  AngularSteps steps = standard_steps;
  Contrast contrast = options.contrast.value_or(Contrast::dark);
  bool contrast_is_assumed = false;
  std::vector<std::string> notes;
};

struct ImageSearch::State {
  State(std::shared_ptr<const MapSearch::Model> its_model, const Image& given, const DefocusedCtf& ctf,
        double voxel)
      : model(std::move(its_model)),
        shape(given.shape()),
        header(basic_header(given.header())),
        image(model->context, given, model->contrast, ctf, model->map, voxel),
        plan(image, model->map, model->options, model->steps) {
    // Enough for some GPUs to share, unless each would be over in milliseconds.
    const auto pixels = static_cast<double>(plan.screen.sampling.shape.size());
    const double each = std::clamp(pixels * static_cast<double>(plan.screen.size()) / 48, 2e9, 5e11);
    const auto most = std::clamp<std::int64_t>(std::llround(each / pixels), 64, 1 << 20);
    parts_a_defocus = divide_up(plan.screen.orientations.size(), most);
  }

  std::shared_ptr<const MapSearch::Model> model;
  Shape shape;
  Header header;
  WhitenedImage image;
  MapSearchPlan plan;
  std::int64_t parts_a_defocus = 0;

  /// Each of the image's pixels gets the best of the screen's nearest.
  Image enlarged(const SearchTally& tally) const {
    const PixelGrid& from = plan.screen.sampling;
    Grid<float> pixels(shape);
    for (std::int64_t y = 0; y < image.live.shape.ny; ++y) {
      const std::int64_t row = std::llround(static_cast<double>(y) / from.y) % from.shape.ny * from.shape.nx;
      float* to = &pixels(static_cast<int>(std::lround(image.live.left)),
                          static_cast<int>(y + std::lround(image.live.top)));
      for (std::int64_t x = 0; x < image.live.shape.nx; ++x)
        *to++ = tally.best[row + std::llround(static_cast<double>(x) / from.x) % from.shape.nx];
    }
    Image map = to_image(model->context, pixels);
    map.header() = header;
    return map;
  }
};

ImageSearch::ImageSearch(std::unique_ptr<State> state) : state_(std::move(state)) {}
ImageSearch::ImageSearch(ImageSearch&&) noexcept = default;
ImageSearch& ImageSearch::operator=(ImageSearch&&) noexcept = default;
ImageSearch::~ImageSearch() = default;

std::int64_t ImageSearch::parts() const {
  return state_->parts_a_defocus * std::ssize(state_->plan.screen.defoci);
}
std::int64_t ImageSearch::trials() const { return state_->plan.exact.size(); }
std::int64_t ImageSearch::maps() const { return state_->plan.screen.size(); }

void ImageSearch::scan(std::int64_t part, SearchTally& tally) {
  if (part < 0 || part >= parts()) throw InvalidArgument(fmt::format("the search has no part {}", part));
  const State& state = *state_;
  const auto start_of = [&](std::int64_t one) {
    return one * state.plan.screen.orientations.size() / state.parts_a_defocus;
  };
  tally.merge(scan_part({state.model->context, state.image, state.model->map, state.plan}, start_of(part),
                        start_of(part + 1) - start_of(part)));
}

Matches ImageSearch::finish(const SearchTally& tally) {
  const auto& [model, shape, header, image, plan, parts_a_defocus] = *state_;
  const std::int64_t trials = plan.screen.size();
  if (std::ssize(tally.best) != plan.screen.sampling.shape.size() ||
      tally.which.size() != tally.best.size() || std::ranges::max(tally.which) >= trials)
    throw InvalidArgument("the tally is not of this search");

  const double diameter = model->map.diameter * image.voxel;
  const double min_distance = model->min_distance * image.voxel;
  Matches matches{.threshold = plan.threshold};
  const std::vector<Lead> leads = find_leads(tally, image, plan, diameter, min_distance, matches.passed_over);
  const SearchInputs inputs{model->context, image, model->map, plan};
  for (const Pick& pick :
       spaced(follow_up(inputs, model->options.symmetry, leads, min_distance, matches.passed_over),
              min_distance)) {
    if (pick.score >= plan.threshold) {
      if (!is_echo(pick, matches.picks, diameter, plan.one_false)) matches.picks.push_back(pick);
    } else {
      matches.passed_over.push_back(static_cast<float>(pick.score));
    }
  }
  if (model->options.map) matches.map = state_->enlarged(tally);
  return matches;
}

MapSearch::MapSearch(Context& context, std::span<const Image> sample, const Image& map,
                     const MapSearchOptions& options) {
  check_search(sample, map, options);
  model_ = std::make_shared<Model>(context, sample, map, options);
}

Contrast MapSearch::contrast() const { return model_->contrast; }
bool MapSearch::contrast_is_assumed() const { return model_->contrast_is_assumed; }
const std::vector<std::string>& MapSearch::notes() const { return model_->notes; }

ImageSearch MapSearch::begin(const Image& image) {
  require_real("match", image, 2, 2);
  const Optics optics = optics_for_search(image);
  const double voxel = optics.pixel_size && model_->pixel_size
                           ? model_->first_voxel * *model_->pixel_size / *optics.pixel_size
                           : model_->first_voxel;
  const double diameter = model_->map.diameter * voxel;
  if (diameter > static_cast<double>(shortest_side(image.shape())) || diameter < 4) {
    throw InvalidArgument(
        fmt::format("match: the molecule is {:.0f} pixels across, and must be from 4 to the side of the "
                    "image, which is {}; check both pixel sizes",
                    diameter, to_string(image.shape())));
  }
  if (std::isnan(statistics(model_->context, Stack(image)).front().mean))
    throw InvalidArgument("match: the image has pixels that are not finite");
  const DefocusedCtf ctf =
      optics.ctf ? DefocusedCtf(*optics.ctf, required_pixel_size("match", optics, image, 0)) : DefocusedCtf();
  if (!ctf.terms.is_finite()) throw InvalidArgument("match: the image's CTF is not that of a microscope");
  if (model_->options.defocus_range > 0 && ctf.terms.correction != CtfCorrection::none)
    throw InvalidArgument("match: a range of defoci needs an image with a CTF that has not been corrected");
  return ImageSearch(std::make_unique<ImageSearch::State>(model_, image, ctf, voxel));
}

Matches MapSearch::pick(const Image& image) {
  ImageSearch search = begin(image);
  SearchTally tally;
  for (std::int64_t part = 0; part < search.parts(); ++part) search.scan(part, tally);
  return search.finish(tally);
}

std::vector<Matches> match_map(Context& context, const Stack& images, const Image& map,
                               const MapSearchOptions& options) {
  if (images.empty()) return {};
  std::vector<Image> sample;
  for (const std::int64_t position : match_sample(images.size())) sample.push_back(images[position]);
  MapSearch search(context, sample, map, options);
  std::vector<Matches> matches;
  for (const Image& image : images) matches.push_back(search.pick(image));
  return matches;
}

}  // namespace imgcache
