#include <algorithm>
#include <imgcache/jobs/particles.hpp>
#include <imgcache/processors/align.hpp>
#include <imgcache/processors/average.hpp>
#include <imgcache/processors/transform.hpp>
#include <utility>

#include "average/combine_sums.hpp"
#include "batch/file_job.hpp"
#include "core/header_keys.hpp"
#include "core/host_limits.hpp"
#include "core/pose_algebra.hpp"
#include "image/batches.hpp"
#include "io/output_format.hpp"
#include "ops/moved_headers.hpp"
#include "outputs/class_counts.hpp"
#include "outputs/pose_output.hpp"
#include "ranks/shared_pass.hpp"
#include "report/report.hpp"
#include "report/shift_watch.hpp"
#include "resume/saved_alignments.hpp"
#include "run/particle_options.hpp"

namespace imgcache {
namespace jobs {
namespace {

Settings align_settings(const AlignJob& job) {
  Settings settings;
  settings.add("--method", job.options.method == AlignMethod::footprint ? "footprint" : "exhaustive");
  settings.add_switch("--exact", job.options.exact);
  settings.add_number("--max-shift", job.options.max_shift);
  settings.add_switch("--no-mirror", !job.options.mirror);
  settings.add("--top", std::to_string(job.top));
  ParticleOptions(job).add_to(settings);
  return settings;
}

Settings checkpoint_settings(const AlignJob& job) {
  Settings settings = align_settings(job);
  for (const std::string& path : job.particles) settings.add("PARTICLES", path);
  settings.add("REFERENCES", job.references);
  settings.add("--output", job.poses);
  if (!job.aligned.empty()) settings.add("--aligned", job.aligned);
  if (!job.averages.empty()) settings.add("--averages", job.averages);
  return settings;
}

bool differ_in_order(const Input& tiff, const Input& other) {
  return tiff.file.reader().info().tiff_rows == TiffRows::top &&
         other.whole.header(0).contains(detail::bottom_up_key);
}

/// For STAR output, which holds no mirror. Where one of the two is a TIFF file whose top row comes first and
/// the other is in RELION's order, RELION sees their rows reversed. This gives the references so, unless a
/// sample of the particles fits them as they are.
std::optional<Stack> reversed_references(Run& run, const Input& particles, const Input& references,
                                         AlignOptions search) {
  if (!differ_in_order(particles, references) && !differ_in_order(references, particles)) return std::nullopt;
  constexpr std::int64_t most_tried = 64;
  search.mirror = true;
  Aligner aligner(run.context(), particles.whole, references.images, search);
  std::int64_t lead = 0;  // of those that fit as they are, over twice the others
  for (const Alignment& found :
       aligner.align(particles.whole.slice(0, std::min(particles.total, most_tried)))) {
    if (found.status == Status::ok) lead += found.pose.mirror ? -2 : 1;
  }
  if (lead > 0) return std::nullopt;
  run.note(references.path,
           "is compared with its rows reversed, as RELION would see it beside the particles");
  const std::vector reversals(references.images.size(), detail::row_reversal(references.images.shape().ny));
  return transform(run.context(), references.images, reversals);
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

/// What rank 0 writes.
struct AlignOutputs {
  AlignOutputs(const AlignJob& job, Run& run, const Input& particles, const Input& references,
               const AlignOptions& search, bool reversed)
      : first(particles.first),
        poses(run, job.poses, content_of(job, particles, references, reversed)),
        shifts(particles, search) {
    if (!job.aligned.empty()) aligned = &run.outputs().stack(job.aligned, particles.images.axes());
    if (!job.averages.empty()) averages.emplace(run, job.averages, references.images);
  }

  static detail::ListContent content_of(const AlignJob& job, const Input& particles, const Input& references,
                                        bool reversed) {
    detail::ListContent content = list_content(particles.file);
    content.overrides = ParticleOptions(job).overrides();
    content.references = &references.file.reader();
    content.references_reversed = reversed;
    return content;
  }

  void add_rows(Run& run, std::int64_t position, std::string_view rankings) {
    for (detail::Unpacker rows(rankings); !rows.done(); ++position) {
      const Ranking ranking = take_ranking(rows);
      for (const Alignment& found : ranking) poses.add(first + position, found);
      run.count(ranking.front().status);
      shifts.add(ranking.front());
      if (report) report->add(ranking.front());
    }
  }

  std::int64_t first;
  PoseOutput poses;
  ShiftWatch shifts;
  StackWriter* aligned = nullptr;
  std::optional<AveragesOutput> averages;
  std::optional<Report> report;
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

std::vector<std::string> files_beside(const AlignJob& job) {
  return {checkpoint_beside(job.poses), job.averages.empty() ? "" : usual_counts_table(job.averages)};
}

void check_align_usage(const AlignJob& job) {
  const PoseFormat format = pose_format(job.poses);
  if (job.top < 1) throw UsageError("--top must be 1 or more");
  if (job.top > 1 && format != PoseFormat::csv) {
    throw UsageError("--top needs CSV output: in STAR or LST, each row would count as another particle");
  }
  ParticleOptions(job).check_usage();
  require_input_names({job.references});
}

void run_align(const AlignJob& job, Run& run) {
  const PoseFormat format = pose_format(job.poses);
  const Input particles = run.open_images(job.particles);
  const Input references = run.open_references(job.references);
  require_planes(particles);
  require_planes(references);

  AlignOptions search = job.options;
  search.preprocessing = ParticleOptions(job).resolve(particles);
  if (format == PoseFormat::star && std::exchange(search.mirror, false)) {
    run.note(job.poses, "STAR cannot hold a mirror, so none is searched");
  }
  std::int64_t batch_position = 0;
  search.progress = [&](std::int64_t done) { run.advance(batch_position + done); };

  std::optional<Stack> reversed;
  if (format == PoseFormat::star)
    run.naming_inputs([&] { reversed = reversed_references(run, particles, references, search); });

  std::optional<AlignOutputs> outputs;
  if (run.is_root()) outputs.emplace(job, run, particles, references, search, reversed.has_value());
  if (outputs && !job.report.empty()) outputs->report.emplace(run, job.report, particles, search);
  SavedAlignments saved(run, job.poses, particles, checkpoint_settings(job));

  Timeline& timeline = run.timeline();
  timeline.enter("Preparing the references");
  // From the whole file, so that a particle's result does not depend on --images.
  std::optional<Aligner> aligner;
  std::optional<Averager> averager;
  run.naming_inputs([&] {
    aligner.emplace(run.context(), particles.whole, reversed.value_or(references.images), search);
    if (!job.averages.empty() || !job.report.empty())
      averager.emplace(run.context(), particles.whole, references.total, search.preprocessing);
  });
  for (const std::string& remark : aligner->notes()) run.note(job.references, remark);
  const std::size_t early_notes = aligner->notes().size();

  constexpr std::string_view waiting = "Between batches, and waiting for other devices";
  SharedPass pass;
  pass.compute = [&](const Stack& batch, BatchResult& result) {
    timeline.enter("Reading and searching");
    result.rows.bytes = saved.between(result.position, result.position + result.count);
    const std::int64_t known = std::clamp<std::int64_t>(saved.size() - result.position, 0, result.count);
    batch_position = result.position + known;
    std::int64_t position = particles.first + batch_position;
    for (Ranking& ranking : aligner->top(batch.slice(known, batch.size()), job.top)) {
      mark_unreadable(particles, position++, ranking.front().status);
      put_ranking(result.rows, ranking);
    }
    timeline.enter("Moving and averaging particles");
    if (averager) averager->add(batch, best_of(result.rows.bytes));
    if (!job.aligned.empty())
      result.images = aligned_particles(run.context(), batch, best_of(result.rows.bytes),
                                        ParticleOptions(job).overrides());
    timeline.enter(waiting);
  };
  pass.write = [&](const BatchResult& result) {
    timeline.enter(writing_phase);
    saved.save(result.position, result.count, result.rows.bytes);
    outputs->add_rows(run, result.position, result.rows.bytes);
    if (result.images) outputs->aligned->append(*result.images);
    timeline.enter(waiting);
  };
  // Resumed particles are read again only for their pixels.
  if (!averager && job.aligned.empty()) pass.first = saved.size();
  if (outputs) outputs->add_rows(run, 0, saved.between(0, pass.first));
  // The CPU would otherwise save its progress only every few minutes.
  if (run.device().kind() != DeviceKind::cuda) {
    const int threads = run.options().threads;
    pass.most = std::int64_t{128} * (threads > 0 ? threads : detail::usable_cores());
  }
  run_pass(run, particles, pass);

  if (averager) detail::combine(*averager, run.ranks());
  if (!outputs) return;
  for (const std::string& remark : std::span(aligner->notes()).subspan(early_notes))
    run.note(job.references, remark);
  timeline.enter(writing_phase);
  const std::optional<Stack> averages = averager ? std::optional(averager->averages()) : std::nullopt;
  if (outputs->averages) outputs->averages->write(*averages);
  run.tell_failures();
  outputs->shifts.warn(run.log());
  outputs->poses.finish();
  if (outputs->report) outputs->report->finish({*averages, &references});
}

}  // namespace
}  // namespace jobs

JobSummary run(const AlignJob& job, const RunOptions& options) {
  jobs::check_align_usage(job);
  return jobs::launch_on_files({.name = "align", .computes = true, .shares = true}, options, job,
                               jobs::run_align,
                               {.inputs = &AlignJob::particles,
                                .outputs = {{"-o", &AlignJob::poses},
                                            {"--aligned", &AlignJob::aligned},
                                            {"--averages", &AlignJob::averages},
                                            {"--report", &AlignJob::report}},
                                .references = job.references,
                                .settings = jobs::align_settings(job),
                                .other_outputs = jobs::files_beside});
}

}  // namespace imgcache
