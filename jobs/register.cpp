#include <fmt/core.h>

#include <algorithm>
#include <imgcache/image/select.hpp>
#include <imgcache/jobs/register.hpp>
#include <imgcache/processors/mean.hpp>

#include "batch/file_job.hpp"
#include "drift/undo_drift.hpp"
#include "outputs/result_tables.hpp"
#include "report/drift_report.hpp"
#include "run/time_series.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// The drift of every image. That of one channel is measured, and the others follow it.
class MeasuredDrift {
 public:
  MeasuredDrift(const RegisterJob& job, Run& run, const Input& input, const TimeSeries& series)
      : input_(input),
        series_(series),
        channel_(job.channel ? series.find_channel(*job.channel) : 0),
        tracks_(series.tracks()) {
    if (series.frames() == 1 && input.images.shape().nz > 1 && job.reference.empty()) {
      throw FileError(input.path,
                      "is read as a volume at one time, so there is no series; if its sections are the "
                      "frames, add --stack");
    }
    options_.patches = job.patches;
    if (job.reference_frame) options_.reference_frame = series.find_frame(*job.reference_frame);
    if (!job.reference.empty()) options_.reference = reference_in(run.open_references(job.reference));
    if (series.channels() > 1 && !job.channel)
      run.note(input.path, fmt::format("the first of {} channels is measured; --channel chooses another",
                                       series.channels()));
  }

  void measure(Run& run) {
    for (std::int64_t track = 0, done = 0; track < series_.tracks(); ++track) {
      if (measured_for(track) != track) continue;
      std::vector<std::int64_t> positions(series_.tracks() > 1 ? series_.frames() : 0);
      for (std::int64_t frame = 0; std::int64_t & position : positions)
        position = input_.first + series_.position_of(track, frame++);
      const Stack frames =
          positions.empty() ? input_.images : input_.file.stack(run.cache(), std::move(positions));
      // This is the first half of the work.
      options_.progress = [&](std::int64_t more) { run.advance((done + more) * series_.channels() / 2); };
      tracks_[track] = find_drift(run.context(), frames, options_);
      for (std::int64_t frame = 0; Drift & own : tracks_[track])
        mark_unreadable(input_, input_.first + series_.position_of(track, frame++), own.status);
      done += frames.size();
    }
  }

  std::int64_t measured_for(std::int64_t track) const { return series_.in_channel(track, channel_); }
  std::span<const Drift> of_track(std::int64_t track) const { return tracks_[measured_for(track)]; }

  Drift of_image(std::int64_t position) const {
    const std::int64_t track = series_.track_of(position);
    Drift own = of_track(track)[series_.frame_of(position)];
    if (own.status != Status::ok && measured_for(track) != track) own.status = Status::no_match;
    return own;
  }

  detail::FrameRegion shared_region() const {
    std::vector<Drift> all;
    for (const auto& track : tracks_) all.insert(all.end(), track.begin(), track.end());
    return detail::shared_region(input_.images.shape(), all);
  }

 private:
  Image reference_in(const Input& file) const {
    if (file.images.shape() != input_.images.shape())
      throw shape_mismatch(input_, file, "have the same shape");
    if (file.total == 1 || file.total == series_.channels())
      return file.images[file.total == 1 ? 0 : channel_];
    throw FileError(file.path,
                    fmt::format("has {}, but --reference needs one; choose it with a slice, such as [0]",
                                count_images(file.total)));
  }

  const Input& input_;
  const TimeSeries& series_;
  std::int64_t channel_;
  DriftOptions options_;
  std::vector<std::vector<Drift>> tracks_;  ///< empty for those that follow another
};

/// The mean of each track's frames that were found or, if there are none, of all that are finite.
class TrackMeans {
 public:
  TrackMeans(Context& context, const TimeSeries& series, const MeasuredDrift& drift)
      : context_(context), series_(series), drift_(drift) {
    for (std::int64_t track = 0; track < series.tracks(); ++track) {
      sums_.emplace_back(context, Accumulator::Keeps::sums);
      has_found_.push_back(std::ranges::count(drift.of_track(track), Status::ok, &Drift::status) > 0);
    }
  }

  void add(const Stack& batch, std::int64_t position) {
    std::map<std::int64_t, std::vector<std::int64_t>> chosen;
    const auto levels = statistics(context_, batch);
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const std::int64_t track = series_.track_of(position + i);
      const bool counts =
          !has_found_[track] || drift_.of_track(track)[series_.frame_of(position + i)].status == Status::ok;
      if (counts && std::isfinite(levels[i].mean)) chosen[track].push_back(i);
    }
    for (const auto& [track, images] : chosen)
      sums_[track].add(std::ssize(images) == batch.size() ? batch : select(context_, batch, images));
  }

  Image of_track(std::int64_t track) const {
    if (sums_[track].count() == 0) throw InvalidArgument("no frame is finite, so there is no mean");
    return sums_[track].mean();
  }

 private:
  Context& context_;
  const TimeSeries& series_;
  const MeasuredDrift& drift_;
  std::vector<Accumulator> sums_;
  std::vector<bool> has_found_;
};

/// That which the options ask for, or else the input's.
PixelType registered_type(const RegisterJob& job, Run& run, const Input& input) {
  const WriteOptions& write = run.options().write;
  if (write.type || write.float16) return detail::output_type(write);
  const std::string& stored = input.file.reader().info().pixel_type;
  if (!job.output.empty() && (stored.ends_with("int32") || stored.ends_with("64")))
    run.note(input.path, fmt::format("has pixels of {}, which are written as float32", stored));
  return input.file.reader().type();
}

void count_results(Run& run, const MeasuredDrift& drift, std::int64_t images) {
  std::int64_t unmatched = 0;
  for (std::int64_t position = 0; position < images; ++position) {
    const Status status = drift.of_image(position).status;
    run.count(status);
    unmatched += status == Status::no_match ? 1 : 0;
  }
  run.tell_failures();
  if (unmatched == 0) return;
  run.log().alert(fmt::format("no match for {} of {}; each is moved as its neighbours are", unmatched,
                              count_images(images)));
}

void run_register(const RegisterJob& job, Run& run) {
  const Input input = run.open_images(job.images);
  const TimeSeries series(input);
  MeasuredDrift drift(job, run, input, series);
  const std::int64_t images = input.images.size();
  const PixelType type = registered_type(job, run, input);

  Outputs& outputs = run.outputs();
  outputs.set_type(type);
  StackWriter* const frames = job.output.empty() ? nullptr : &outputs.stack(job.output, input.images.axes());
  outputs.set_type(PixelType::float32);
  StackWriter* const means = job.mean.empty() ? nullptr : &outputs.stack(job.mean, series.track_axes());
  std::optional<DriftTable> table;
  if (!job.shifts.empty()) table.emplace(outputs.table(job.shifts), input);
  detail::OutputFile* const page = job.report.empty() ? nullptr : &outputs.document(job.report, ".html");
  run.start(images);

  run.naming_inputs([&] {
    Context& context = run.context();
    run.timeline().enter("Measuring the drift");
    drift.measure(run);
    run.timeline().enter("Moving the frames");
    const detail::FrameRegion region =
        job.crop ? drift.shared_region() : detail::FrameRegion{{}, input.images.shape()};
    TrackMeans before(context, series, drift);
    TrackMeans after(context, series, drift);
    const auto move = [&](const Stack& batch, std::int64_t position) {
      std::vector<Drift> own;
      for (std::int64_t i = 0; i < batch.size(); ++i) own.push_back(drift.of_image(position + i));
      // The mean is not that of rounded frames: clamping would raise that of a dark background.
      const Stack moved =
          undo_drift_in(context, batch, own, region, frames != nullptr ? type : PixelType::float32);
      if (frames != nullptr) frames->append(moved);
      if (means != nullptr || page != nullptr) {
        const bool is_rounded = moved.stored_type() != PixelType::float32;
        after.add(is_rounded ? undo_drift_in(context, batch, own, region, PixelType::float32) : moved,
                  position);
      }
      if (page != nullptr) before.add(batch, position);
      batch.evict();
      run.advance((images + position + batch.size()) / 2);
    };
    if (frames != nullptr || means != nullptr || page != nullptr) input.images.for_each_batch(move);

    for (std::int64_t track = 0; track < series.tracks() && means != nullptr; ++track)
      means->append(after.of_track(track));
    if (const std::int64_t shown = drift.measured_for(0); page != nullptr)
      write_drift_report(run, *page, input, series, drift.of_track(shown), before.of_track(shown),
                         after.of_track(shown));
  });
  run.advance(images);
  for (std::int64_t position = 0; position < images && table; ++position)
    table->add(input.first + position, drift.of_image(position));
  if (table) table->finish();
  count_results(run, drift, images);
}

}  // namespace
}  // namespace jobs

JobSummary run(const RegisterJob& job, const RunOptions& options) {
  if (job.output.empty() && job.shifts.empty() && job.mean.empty() && job.report.empty())
    throw UsageError("register needs -o OUT, --shifts TABLE, --mean OUT or --report PAGE.html");
  if (!job.reference.empty() && job.reference_frame)
    throw UsageError("--reference is a frame or a file, not both");
  jobs::Settings settings;
  settings.add_number("--reference", job.reference_frame);
  settings.add_number("--channel", job.channel);
  settings.add_switch("--crop", job.crop);
  if (job.patches != 0) settings.add("--patches", std::to_string(job.patches));
  return jobs::launch_on_files({.name = "register", .computes = true}, options, job, jobs::run_register,
                               {.inputs = &RegisterJob::images,
                                .outputs = {{"-o", &RegisterJob::output},
                                            {"--shifts", &RegisterJob::shifts},
                                            {"--mean", &RegisterJob::mean},
                                            {"--report", &RegisterJob::report}},
                                .references = job.reference,
                                .settings = settings});
}

}  // namespace imgcache
