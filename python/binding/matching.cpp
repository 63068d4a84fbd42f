#include <imgcache/jobs/box_options.hpp>
#include <imgcache/processors.hpp>

#include "binding.hpp"

// Matching, extraction and projection. Picks and orientations cross as rows of doubles.

namespace imgcache::python {
namespace {

template <int Columns>
using RowsOf = nb::ndarray<const double, nb::shape<-1, Columns>, nb::c_contig, nb::device::cpu>;

/// Returns the picks' rows, the contrast, the first image's threshold, the maps and the notes.
template <class Make>
nb::tuple find_picks(const Stack& images, nb::handle progress, Make make_finder) {
  std::vector<double> rows;
  std::vector<Image> maps;
  std::vector<std::string> notes;
  Contrast contrast{};
  double threshold = 0;
  {
    const WithoutGil released;
    std::vector<Image> sample;
    for (const std::int64_t position : match_sample(images.size())) sample.push_back(images[position]);
    auto finder = make_finder(sample);
    images.for_each_batch([&](const Stack& batch, std::int64_t position) {
      for (const Image& image : batch) {
        const Matches found = finder.pick(image);
        if (position == 0) threshold = found.threshold;
        for (const Pick& pick : found.picks) {
          const Orientation view = pick.orientation.value_or(Orientation());
          rows.insert(rows.end(),
                      {static_cast<double>(position), pick.x, pick.y, static_cast<double>(pick.reference),
                       pick.alpha, pick.score, view.rot, view.tilt, view.psi, pick.peak, pick.defocus});
        }
        if (found.map) maps.push_back(*found.map);
        released.report(progress, ++position, images.size());
      }
    });
    contrast = finder.contrast();
    notes = finder.notes();
  }
  return nb::make_tuple(to_buffer(rows), contrast == Contrast::dark ? "dark" : "bright", threshold,
                        std::move(maps), notes);
}

/// Those that both kinds of search have.
template <class Options>
Options read_search_options(const nb::kwargs& keywords) {
  Options options;
  read(keywords, "diameter", options.diameter);
  options.contrast = read_contrast(keywords);
  read(keywords, "step", options.step);
  read(keywords, "threshold", options.threshold);
  read(keywords, "min_distance", options.min_distance);
  read(keywords, "maps", options.map);
  return options;
}

nb::tuple match_templates(Context& context, const Stack& images, const std::vector<Stack>& templates,
                          nb::handle progress, const nb::kwargs& keywords) {
  auto options = read_search_options<PickOptions>(keywords);
  read_choice(keywords, "method", {"likelihood", "ncc"}, options.method);
  read(keywords, "rotate", options.rotate);
  return find_picks(images, progress, [&](std::span<const Image> sample) {
    return Picker(context, sample, templates.empty() ? std::nullopt : std::optional(templates[0]), options);
  });
}

nb::tuple match_volume(Context& context, const Stack& images, const Image& map, nb::handle progress,
                       const nb::kwargs& keywords) {
  auto options = read_search_options<MapSearchOptions>(keywords);
  read(keywords, "in_plane_step", options.in_plane_step);
  read(keywords, "symmetry", options.symmetry);
  read(keywords, "defocus_range", options.defocus_range);
  read(keywords, "exact", options.exact);
  return find_picks(images, progress,
                    [&](std::span<const Image> sample) { return MapSearch(context, sample, map, options); });
}

nb::tuple best_of_templates(Context& context, const Image& image, const Stack& templates, bool moments) {
  BestMatches found = [&] {
    const WithoutGil released;
    return best_matches(context, image, templates, {.moments = moments});
  }();
  return nb::make_tuple(std::move(found.best), std::move(found.which), std::move(found.mean),
                        std::move(found.deviation));
}

/// Each row is x, y and the offset of the defocus.
Stack extract_boxes(Context& context, const Image& image, const RowsOf<3>& rows, const nb::kwargs& keywords) {
  ExtractOptions options;
  read(keywords, "box", options.box);
  read(keywords, "size", options.size);
  read(keywords, "diameter", options.diameter);
  read(keywords, "normalise", options.normalise);
  options.contrast = read_contrast(keywords).value_or(options.contrast);
  std::vector<Pick> picks;
  for (std::size_t row = 0; row < rows.shape(0); ++row)
    picks.push_back({.x = rows(row, 0), .y = rows(row, 1), .defocus = rows(row, 2)});
  const WithoutGil released;
  return extract(context, image, picks, options);
}

Stack project_map(Context& context, const Image& map, const RowsOf<3>& rows) {
  std::vector<Orientation> orientations;
  for (std::size_t row = 0; row < rows.shape(0); ++row)
    orientations.push_back({rows(row, 0), rows(row, 1), rows(row, 2)});
  const WithoutGil released;
  return project(context, map, orientations);
}

}  // namespace

std::optional<Contrast> read_contrast(const nb::kwargs& keywords) {
  if (keywords["contrast"].is_none()) return std::nullopt;
  Contrast contrast{};
  read_choice(keywords, "contrast", {"dark", "bright"}, contrast);
  return contrast;
}

BoxOptions read_box_options(const nb::kwargs& keywords) {
  BoxOptions options;
  if (!keywords.contains("boxes")) return options;
  const auto own = nb::borrow<nb::kwargs>(nb::cast<nb::dict>(keywords["boxes"]));
  read(own, "box", options.box);
  if (options.box < 1) throw InvalidArgument("box must be 1 or more");
  read(own, "bin", options.bin);
  read(own, "rescale", options.rescale);
  read(own, "background", options.background);
  read(own, "background_angstroms", options.background_angstroms);
  read(own, "normalise", options.normalise);
  options.contrast = read_contrast(own);
  read(own, "recentre", options.recentre);
  read(own, "micrographs", options.micrographs);
  read(own, "pixel_size", options.pixel_size);
  return options;
}

void bind_matching(nb::module_& module) {
  module.def("match", match_templates);
  module.def("match_map", match_volume);
  module.def("best_matches", best_of_templates);
  module.def("extract", extract_boxes);
  module.def("project", project_map);
  module.def("even_directions", [](double step, const std::string& symmetry) {
    return to_buffer(even_directions(step, symmetry));
  });
}

}  // namespace imgcache::python
