#include <fmt/core.h>

#include <algorithm>
#include <imgcache/processors/align.hpp>
#include <imgcache/processors/average.hpp>
#include <imgcache/processors/transform.hpp>
#include <memory>
#include <utility>

#include "commands.hpp"
#include "common/batches.hpp"
#include "core/host_limits.hpp"
#include "core/interruption.hpp"
#include "crew/shared_jobs.hpp"
#include "crew/shared_pass.hpp"
#include "io/output_format.hpp"
#include "report/report.hpp"
#include "resume/saved_alignments.hpp"
#include "support/class_counts.hpp"
#include "support/hands.hpp"
#include "support/interrupt.hpp"
#include "support/pose_output.hpp"
#include "support/preprocessing_flags.hpp"
#include "transform/moved_headers.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::vector<std::string> particles;
  std::string references;
  std::string poses;
  std::string aligned;
  std::string averages;
  std::string report;
  std::int64_t top = 1;
  AlignOptions search;
  PreprocessingFlags preprocessing;
};

AlignMethod parse_method(const std::string& name) {
  if (name == "exhaustive") return AlignMethod::exhaustive;
  if (name == "footprint") return AlignMethod::footprint;
  throw InvalidArgument("'" + name + "' is not a method; there are: exhaustive, footprint");
}

/// The class averages, and their counts in a table beside them where the format has no headers.
class AveragesOutput {
 public:
  AveragesOutput(Run& run, const std::string& path, Stack references)
      : writer_(run.outputs().stack(path)), references_(std::move(references)) {
    if (detail::output_format_of(path) != detail::OutputFormat::eman) counts_.emplace(run, path);
  }

  void write(const Stack& averages) {
    if (counts_) {
      counts_->write(averages, references_);
      tie_to_counts(averages);
    }
    writer_.append(averages);
  }

 private:
  StackWriter& writer_;
  Stack references_;
  std::optional<CountsOutput> counts_;
};

/// What the leader writes.
struct AlignOutputs {
  AlignOutputs(const Options& options, Run& run, const Input& particles, const Input& references,
               bool reversed)
      : first(particles.first),
        poses(run, options.poses, content_of(options, particles, references, reversed)) {
    if (!options.aligned.empty()) aligned = &run.outputs().stack(options.aligned);
    if (!options.averages.empty()) averages.emplace(run, options.averages, references.images);
  }

  static detail::ListContent content_of(const Options& options, const Input& particles,
                                        const Input& references, bool reversed) {
    detail::ListContent content = list_content(particles.file);
    content.overrides = options.preprocessing.overrides();
    content.references = &references.file.reader();
    content.references_reversed = reversed;
    return content;
  }

  void add_rows(std::int64_t position, std::string_view rankings) {
    for (detail::Unpacker rows(rankings); !rows.done(); ++position) {
      const Ranking ranking = take_ranking(rows);
      for (const Alignment& found : ranking) poses.add(first + position, found);
      failures.count(ranking.front().status);
      if (report) report->add(ranking.front());
    }
  }

  std::int64_t first;
  PoseOutput poses;
  StackWriter* aligned = nullptr;
  std::optional<AveragesOutput> averages;
  std::optional<Report> report;
  Failures failures;
};

std::vector<Alignment> best_of(std::string_view rankings) {
  std::vector<Alignment> best;
  for (detail::Unpacker rows(rankings); !rows.done();) best.push_back(take_ranking(rows).front());
  return best;
}

Stack aligned_particles(Context& context, const Stack& particles, const std::vector<Alignment>& alignments,
                        const detail::HeaderOverrides& overrides) {
  std::vector<std::optional<Pose>> poses;
  poses.reserve(alignments.size());
  for (const Alignment& found : alignments) {
    poses.push_back(found.status == Status::ok ? std::optional(found.pose) : std::nullopt);
  }
  Stack moved = transform(context, particles, poses);
  detail::derive_headers(moved, particles, [overrides, poses](Header header, std::int64_t position) {
    overrides.apply(header);  // first, as a CTF that turns takes on the header's pixel size
    return detail::transformed_header(std::move(header), poses[position]);
  });
  return moved;
}

void run_align(const Options& options, Run& run) {
  const PoseFormat format = pose_format(options.poses);
  if (options.top > 1 && format != PoseFormat::csv) {
    throw UsageError("--top needs CSV output: in STAR or LST, each row would count as another particle");
  }
  options.preprocessing.check_usage();
  const Input particles = run.open_images(options.particles);
  const Input references = run.open_references(options.references);
  require_planes(particles);
  require_planes(references);

  AlignOptions search = options.search;
  search.preprocessing = options.preprocessing.resolve(particles);
  if (format == PoseFormat::star && std::exchange(search.mirror, false)) {
    run.note(options.poses, "STAR cannot hold a mirror, so none is searched");
  }
  const Interruption stop(throw_if_interrupted);  // for the work that reports no progress
  std::int64_t batch_position = 0;
  search.progress = [&](std::int64_t done) { run.advance(batch_position + done); };

  std::optional<Stack> reversed;
  if (format == PoseFormat::star)
    run.naming_inputs([&] { reversed = reversed_references(run, particles, references, search); });

  std::optional<AlignOutputs> outputs;
  if (run.leads()) outputs.emplace(options, run, particles, references, reversed.has_value());
  if (outputs && !options.report.empty()) outputs->report.emplace(run, options.report, particles, search);
  SavedAlignments saved(run, options.poses, particles);

  Timeline& timeline = run.timeline();
  timeline.enter("Preparing the references");
  // From the whole file, so that a particle's result does not depend on --images.
  std::optional<Aligner> aligner;
  std::optional<Averager> averager;
  run.naming_inputs([&] {
    aligner.emplace(run.context(), particles.whole, reversed.value_or(references.images), search);
    if (!options.averages.empty() || !options.report.empty())
      averager.emplace(run.context(), particles.whole, references.total, search.preprocessing);
  });
  for (const std::string& remark : aligner->notes()) run.note(options.references, remark);
  const std::size_t early_notes = aligner->notes().size();

  constexpr std::string_view waiting = "Between batches, and waiting for other devices";
  SharedPass pass;
  pass.compute = [&](const Stack& batch, Parcel& parcel) {
    timeline.enter("Reading and searching");
    parcel.rows.bytes = saved.between(parcel.position, parcel.position + parcel.count);
    const std::int64_t known = std::clamp<std::int64_t>(saved.size() - parcel.position, 0, parcel.count);
    batch_position = parcel.position + known;
    std::int64_t position = particles.first + batch_position;
    for (Ranking& ranking : aligner->top(batch.slice(known, batch.size()), options.top)) {
      mark_unreadable(particles, position++, ranking.front().status);
      put_ranking(parcel.rows, ranking);
    }
    timeline.enter("Moving and averaging particles");
    if (averager) averager->add(batch, best_of(parcel.rows.bytes));
    if (!options.aligned.empty())
      parcel.images = aligned_particles(run.context(), batch, best_of(parcel.rows.bytes),
                                        options.preprocessing.overrides());
    timeline.enter(waiting);
  };
  pass.write = [&](const Parcel& parcel) {
    timeline.enter(writing_phase);
    saved.save(parcel.position, parcel.count, parcel.rows.bytes);
    outputs->add_rows(parcel.position, parcel.rows.bytes);
    if (parcel.images) outputs->aligned->append(*parcel.images);
    timeline.enter(waiting);
  };
  // Resumed particles are read again only for their pixels.
  if (!averager && options.aligned.empty()) pass.first = saved.size();
  if (outputs) outputs->add_rows(0, saved.between(0, pass.first));
  // The CPU would otherwise save its progress only every few minutes.
  if (run.device().kind() != DeviceKind::cuda) {
    const int threads = run.options().cache.threads;
    pass.most = std::int64_t{128} * (threads > 0 ? threads : detail::usable_cores());
  }
  run_pass(run, particles, pass);

  if (averager) detail::combine(*averager, run.crew());
  if (!outputs) return;
  for (const std::string& remark : std::span(aligner->notes()).subspan(early_notes))
    inform(fmt::format("note: {}: {}", options.references, remark));
  timeline.enter(writing_phase);
  const std::optional<Stack> averages = averager ? std::optional(averager->averages()) : std::nullopt;
  if (outputs->averages) outputs->averages->write(*averages);
  outputs->failures.tell();
  outputs->poses.finish();
  if (outputs->report) outputs->report->finish({*averages, &references});
}

}  // namespace

Command align_command() {
  auto options = std::make_shared<Options>();
  std::vector<Flag> flags = {
      arguments("PARTICLES", "2D images: a stack, or a STAR or LST file; several act as one",
                options->particles),
      argument("REFERENCES", "2D images, which are rescaled to the particles", options->references),
      output_flag("POSES", "Write each particle's reference, pose and score: .csv, .json, .star or .lst",
                  options->poses),
      offering(
          "exhaustive footprint",
          {"--method", "NAME", "exhaustive (default), or footprint: EMAN2's, for particles with little noise",
           [options](const std::string& name) { options->search.method = parse_method(name); }}),
      toggle("--exact", "Search a finer grid and refine every reference, which is slower",
             options->search.exact),
      {"--max-shift", "N",
       "A particle's largest offset on each axis; default: an eighth of the box, or a quarter with "
       "footprints",
       set_integer(options->search.max_shift, 0)},
      toggle("--no-mirror", "Do not search mirror images", options->search.mirror, false),
      {"--top", "K", "List each particle's K best references, best first", set_integer(options->top, 1)},
      {"--aligned", "OUT", "Write the particles moved onto their references", set_path(options->aligned)},
      {"--averages", "OUT", "Write the average of each reference's particles, and their counts",
       set_path(options->averages)},
      report_flag(options->report)};
  options->preprocessing.add_to(flags);
  return {.name = "align",
          .summary = "Find each particle's best reference and its pose",
          .example = "particles.star classes.mrcs -o poses.star --max-shift 8 --report align.html",
          .flags = std::move(flags),
          .action = [options](Run& run) { run_align(*options, run); },
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .resumes = true},
          .unlisted = {"--volume"}};
}

}  // namespace imgcache::app
