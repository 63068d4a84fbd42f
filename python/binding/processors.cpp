#include <algorithm>
#include <cmath>
#include <imgcache/processors.hpp>
#include <limits>

#include "binding.hpp"

// Tables cross as rows of doubles, in the order of the columns that imgcache/_tables.py names.

namespace imgcache::python {
namespace {

using Rows = std::vector<double>;

template <class... Cells>
void add_row(Rows& rows, Cells... cells) {
  (rows.push_back(static_cast<double>(cells)), ...);
}

void add_alignment(Rows& rows, const Alignment& found) {
  const Pose& pose = found.pose;
  add_row(rows, found.reference, pose.alpha, pose.tx, pose.ty, pose.mirror, found.score, found.status);
}

nb::bytearray match_rows(const std::vector<Match>& matches) {
  Rows rows;
  for (const Match& found : matches)
    add_row(rows, found.reference, found.dx, found.dy, found.score, found.status, found.dz);
  return to_buffer(rows);
}

/// From rows of alpha, tx, ty and mirror.
std::vector<Pose> to_poses(const Numbers<double>& rows) {
  std::vector<Pose> poses;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += 4)
    poses.push_back({row[0], row[1], row[2], row[3] != 0});
  return poses;
}

/// `names` are in the order of the enumeration.
template <class Enum>
void read_choice(const nb::kwargs& keywords, const char* name, const std::vector<std::string>& names,
                 Enum& field) {
  std::string given;
  read(keywords, name, given);
  const auto found = std::ranges::find(names, given);
  if (found == names.end()) {
    std::string choices;
    for (const std::string& each : names) choices += (choices.empty() ? "" : ", ") + each;
    throw InvalidArgument(std::string(name) + " cannot be '" + given + "'; there are: " + choices);
  }
  field = static_cast<Enum>(found - names.begin());
}

Preprocessing read_preprocessing(const nb::kwargs& keywords) {
  Preprocessing options;
  read(keywords, "diameter", options.diameter);
  read(keywords, "lowpass", options.lowpass);
  read(keywords, "highpass", options.highpass);
  read(keywords, "bin", options.bin);
  read(keywords, "invert", options.invert);
  read(keywords, "pixel_size", options.pixel_size);
  read_choice(keywords, "ctf", {"auto", "weight", "flip", "none"}, options.ctf);
  read(keywords, "phase_flipped", options.phase_flipped);
  return options;
}

MatchOptions read_match_options(const nb::kwargs& keywords) {
  MatchOptions options;
  read(keywords, "max_shift", options.max_shift);
  read(keywords, "texture", options.texture);
  read(keywords, "phase", options.phase);
  read(keywords, "linear", options.linear);
  read(keywords, "exact", options.exact);
  return options;
}

/// Calls `search(options)` without the GIL, while `progress` is told of it.
template <class Options, class Search>
auto reporting(nb::handle progress, std::int64_t total, Options options, Search search) {
  const WithoutGil released;
  options.progress = [&](std::int64_t done) { released.report(progress, done, total); };
  return search(options);
}

void bind_maps(nb::module_& module) {
  module.def(
      "fft", [](Context& context, const Stack& images) { return fft(context, images); }, Released());
  module.def(
      "ifft", [](Context& context, const Stack& images) { return ifft(context, images); }, Released());

  // The references are optional.
  module.def("ccf", [](Context& context, const std::vector<Stack>& operands, const nb::kwargs& keywords) {
    CcfOptions options;
    read(keywords, "centred", options.centred);
    read(keywords, "texture", options.texture);
    read(keywords, "normalise", options.normalise);
    read(keywords, "phase", options.phase);
    read(keywords, "linear", options.linear);
    const WithoutGil released;
    return operands.size() == 1 ? ccf(context, operands[0], options)
                                : ccf(context, operands.at(0), operands.at(1), options);
  });
  module.def("ccfx",
             [](Context& context, const Stack& images, const Stack& references, const nb::kwargs& keywords) {
               CcfxOptions options;
               read(keywords, "y0", options.y0);
               read(keywords, "y1", options.y1);
               read(keywords, "sum", options.sum);
               read(keywords, "normalise", options.normalise);
               const WithoutGil released;
               return ccfx(context, images, references, options);
             });
  module.def("unwrap", [](Context& context, const Stack& images, const nb::kwargs& keywords) {
    UnwrapOptions options;
    read(keywords, "r0", options.r0);
    read(keywords, "r1", options.r1);
    read(keywords, "angles", options.angles);
    read(keywords, "full_turn", options.full_turn);
    read(keywords, "weighted", options.weighted);
    read(keywords, "texture", options.texture);
    const WithoutGil released;
    return unwrap(context, images, options);
  });
  module.def("footprint", [](Context& context, const Stack& images, const nb::kwargs& keywords) {
    FootprintOptions options;
    read(keywords, "circular", options.circular);
    read(keywords, "unwrap", options.unwrap);
    read(keywords, "texture", options.texture);
    const WithoutGil released;
    return footprint(context, images, options);
  });
  module.def("column_sum", [](Context& context, const Stack& images, const nb::kwargs& keywords) {
    ColumnSumOptions options;
    read(keywords, "texture", options.texture);
    const WithoutGil released;
    return column_sum(context, images, options);
  });
  module.def("clip", [](Context& context, const Stack& images, const nb::kwargs& keywords) {
    Axes shape{};
    std::optional<Axes> corner;
    read(keywords, "shape", shape);
    read(keywords, "corner", corner);
    const WithoutGil released;
    return corner ? clip(context, images, shape_of(shape), {(*corner)[0], (*corner)[1], (*corner)[2]})
                  : clip(context, images, shape_of(shape));
  });
  // An image whose alpha is NaN has no pose.
  module.def("transform", [](Context& context, const Stack& images, const Numbers<double>& poses) {
    const WithoutGil released;
    std::vector<std::optional<Pose>> moves;
    for (const Pose& pose : to_poses(poses))
      moves.push_back(std::isnan(pose.alpha) ? std::nullopt : std::optional(pose));
    return transform(context, images, moves);
  });
}

void bind_changes(nb::module_& module) {
  module.def("insert_clip",
             [](Context& context, std::variant<Image, Stack> target, const Stack& patches, Axes at) {
               const WithoutGil released;
               const Offset corner{at[0], at[1], at[2]};
               if (auto* image = std::get_if<Image>(&target))
                 return insert_clip(context, *image, patches[0], corner);
               insert_clip(context, std::get<Stack>(target), patches, corner);
             });
  using WithValue = void (*)(Context&, Image&, float);
  using WithImage = void (*)(Context&, Image&, const Image&);
  module.def("fill", WithValue{fill}, Released());
  module.def("scale", WithValue{scale}, Released());
  module.def("add", WithValue{add}, Released());
  module.def("add", WithImage{add}, Released());
  module.def("subtract", WithValue{subtract}, Released());
  module.def("subtract", WithImage{subtract}, Released());
  module.def("multiply", WithImage{multiply}, Released());
}

void bind_measures(nb::module_& module) {
  module.def("statistics", [](Context& context, const Image& image) {
    const WithoutGil released;
    const Statistics found = statistics(context, image);
    return std::array{found.minimum, found.maximum, found.mean, found.sigma};
  });
  module.def(
      "edge_mean", [](Context& context, const Stack& images) { return edge_mean(context, images); },
      Released());
  module.def("find_peak", [](Context& context, const Stack& maps, const nb::kwargs& keywords) {
    PeakOptions options;
    read(keywords, "max_shift", options.max_shift);
    read(keywords, "centred", options.centred);
    Rows rows;
    {
      const WithoutGil released;
      for (const Peak& peak : find_peak(context, maps, options))
        add_row(rows, peak.dx, peak.dy, peak.dz, peak.value);
    }
    return to_buffer(rows);
  });
  module.def("ccf_peaks", [](Context& context, const Stack& images, const Stack& references,
                             nb::handle progress, const nb::kwargs& keywords) {
    return match_rows(
        reporting(progress, images.size(), read_match_options(keywords),
                  [&](const auto& options) { return ccf_peaks(context, images, references, options); }));
  });
  module.def("ccf_matrix", [](Context& context, const Stack& images, const Stack& references,
                              nb::handle progress, const nb::kwargs& keywords) {
    const ScoreMatrix matrix =
        reporting(progress, images.size(), read_match_options(keywords),
                  [&](const auto& options) { return ccf_matrix(context, images, references, options); });
    return nb::make_tuple(to_buffer(matrix.scores), match_rows(matrix.matches));
  });
}

/// Returns the rows, each after its particle's position, and the notes.
nb::tuple align_stack(Context& context, const Stack& particles, const Stack& references, nb::handle progress,
                      const nb::kwargs& keywords) {
  AlignOptions options{.preprocessing = read_preprocessing(keywords)};
  std::int64_t top = 1;
  read_choice(keywords, "method", {"exhaustive", "footprint"}, options.method);
  read(keywords, "max_shift", options.max_shift);
  read(keywords, "mirror", options.mirror);
  read(keywords, "exact", options.exact);
  read(keywords, "top", top);
  Rows rows;
  const std::vector<std::string> notes =
      reporting(progress, particles.size(), options, [&](const auto& given) {
        Aligner aligner(context, particles, references, given);
        for (std::int64_t position = 0; const auto& ranking : aligner.top(particles, top)) {
          for (const Alignment& found : ranking) {
            add_row(rows, position);
            add_alignment(rows, found);
          }
          ++position;
        }
        return aligner.notes();
      });
  return nb::make_tuple(to_buffer(rows), notes);
}

/// A particle whose class is negative is left out.
Stack average_stack(Context& context, const Stack& particles, const Numbers<std::int64_t>& references,
                    const Numbers<double>& poses, nb::handle progress, const nb::kwargs& keywords) {
  const Preprocessing preprocessing = read_preprocessing(keywords);
  std::int64_t classes = 0;
  read(keywords, "classes", classes);
  const WithoutGil released;
  std::vector<Alignment> alignments;
  for (const Pose& pose : to_poses(poses)) {
    const std::int64_t reference = references.data()[alignments.size()];
    alignments.push_back(
        {.reference = reference, .pose = pose, .status = reference < 0 ? Status::blank : Status::ok});
  }
  Averager averager(context, particles, classes, preprocessing);
  particles.for_each_batch([&](const Stack& batch, std::int64_t position) {
    averager.add(batch, std::span(alignments).subspan(position, batch.size()));
    released.report(progress, position + batch.size(), particles.size());
  });
  return averager.averages();
}

nb::tuple classify_stack(Context& context, const Stack& particles, nb::handle progress,
                         const nb::kwargs& keywords) {
  ClassifyOptions options{.preprocessing = read_preprocessing(keywords)};
  std::int64_t classes = 0;
  read(keywords, "classes", classes);
  read(keywords, "iterations", options.iterations);
  read(keywords, "seed", options.seed);
  read(keywords, "max_shift", options.max_shift);
  read(keywords, "mirror", options.mirror);
  Classification result = [&] {
    const WithoutGil released;
    options.progress = [&](const ClassifyProgress& at) { released.report(progress, at.done, at.total); };
    return classify(context, particles, classes, options);
  }();
  Rows summaries;
  for (const ClassSummary& summary : result.classes)
    add_row(summaries, summary.size, summary.resolution.value_or(std::numeric_limits<double>::quiet_NaN()));
  Rows rows;
  for (std::int64_t position = 0; const Alignment& found : result.poses) {
    add_row(rows, position++);
    add_alignment(rows, found);
  }
  return nb::make_tuple(std::move(result.averages), to_buffer(summaries), to_buffer(rows));
}

}  // namespace

void bind_processors(nb::module_& module) {
  bind_maps(module);
  bind_changes(module);
  bind_measures(module);
  module.def("align", align_stack);
  module.def("average", average_stack);
  module.def("classify", classify_stack);
}

}  // namespace imgcache::python
