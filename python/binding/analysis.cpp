#include <imgcache/processors.hpp>
#include <limits>

#include "binding.hpp"

// The processors that give numbers, tables or averages. Tables cross as rows of doubles, in the order of the
// columns that imgcache/_results.py names.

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

/// The rows that `measure(batch, rows)` adds for all batches.
template <class Measure>
nb::bytearray measure_batches(const Stack& images, nb::handle progress, Measure measure) {
  Rows rows;
  {
    const WithoutGil released;
    released.for_each_batch(images, progress,
                            [&](const Stack& batch, std::int64_t /*position*/) { measure(batch, rows); });
  }
  return to_buffer(rows);
}

void add_statistics(Rows& rows, const Statistics& found) {
  add_row(rows, found.minimum, found.maximum, found.mean, found.sigma);
}

Image accumulate_stack(Context& context, const Stack& images, nb::handle progress, const std::string& what) {
  const WithoutGil released;
  Accumulator sums(context,
                   what == "variance" ? Accumulator::Keeps::sums_and_variance : Accumulator::Keeps::sums);
  released.for_each_batch(images, progress,
                          [&](const Stack& batch, std::int64_t /*position*/) { sums.add(batch); });
  return what == "variance" ? sums.variance() : what == "mean" ? sums.mean() : sums.sum();
}

void bind_measures(nb::module_& module) {
  module.def("accumulate", accumulate_stack);
  module.def("resolution", resolution, Released());
  module.def("statistics", [](Context& context, const Stack& images, nb::handle progress) {
    return measure_batches(images, progress, [&](const Stack& batch, Rows& rows) {
      // One image is measured where it is.
      if (images.size() == 1) return add_statistics(rows, statistics(context, batch[0]));
      for (const Statistics& found : statistics(context, batch)) add_statistics(rows, found);
    });
  });
  module.def("edge_mean", [](Context& context, const Stack& images, nb::handle progress) {
    return measure_batches(images, progress, [&](const Stack& batch, Rows& rows) {
      for (const float found : edge_mean(context, batch)) add_row(rows, found);
    });
  });
  module.def("find_peak",
             [](Context& context, const Stack& maps, nb::handle progress, const nb::kwargs& keywords) {
               PeakOptions options;
               read(keywords, "max_shift", options.max_shift);
               read(keywords, "centred", options.centred);
               return measure_batches(maps, progress, [&](const Stack& batch, Rows& rows) {
                 for (const Peak& peak : find_peak(context, batch, options))
                   add_row(rows, peak.dx, peak.dy, peak.dz, peak.value);
               });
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
  const AlignOptions options = read_align_options(keywords);
  std::int64_t top = 1;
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
  released.for_each_batch(particles, progress, [&](const Stack& batch, std::int64_t position) {
    averager.add(batch, std::span(alignments).subspan(position, batch.size()));
  });
  return averager.averages();
}

nb::tuple classify_stack(Context& context, const Stack& particles, nb::handle progress,
                         const nb::kwargs& keywords) {
  ClassifyOptions options = read_classify_options(keywords);
  std::int64_t classes = 0;
  read(keywords, "classes", classes);
  Classification result = [&] {
    const WithoutGil released;
    options.progress = [&](const ClassifyProgress& at) { released.report(progress, at.done, at.total); };
    return classify(context, particles, classes, options);
  }();
  Rows summaries;
  for (const ClassSummary& summary : result.classes)
    add_row(summaries, summary.size, summary.resolution.value_or(std::numeric_limits<double>::quiet_NaN()),
            summary.quality, summary.good);
  Rows rows;
  for (std::int64_t position = 0; const Alignment& found : result.poses) {
    add_row(rows, position++);
    add_alignment(rows, found);
  }
  return nb::make_tuple(std::move(result.averages), to_buffer(summaries), to_buffer(rows),
                        to_buffer(result.probabilities), result.diameter);
}

}  // namespace

AlignOptions read_align_options(const nb::kwargs& keywords) {
  AlignOptions options{.preprocessing = read_preprocessing(keywords)};
  read_choice(keywords, "method", {"exhaustive", "footprint"}, options.method);
  read(keywords, "max_shift", options.max_shift);
  read(keywords, "mirror", options.mirror);
  read(keywords, "exact", options.exact);
  return options;
}

ClassifyOptions read_classify_options(const nb::kwargs& keywords) {
  ClassifyOptions options{.preprocessing = read_preprocessing(keywords)};
  read(keywords, "iterations", options.iterations);
  read(keywords, "rounds", options.rounds);
  read(keywords, "detail", options.detail);
  read(keywords, "seed", options.seed);
  read(keywords, "max_shift", options.max_shift);
  read(keywords, "mirror", options.mirror);
  return options;
}

void bind_analysis(nb::module_& module) {
  bind_measures(module);
  module.def("align", align_stack);
  module.def("average", average_stack);
  module.def("classify", classify_stack);
}

}  // namespace imgcache::python
