#include <fmt/core.h>

#include <filesystem>
#include <imgcache/core/interruption.hpp>
#include <imgcache/processors/motion.hpp>

#include "core/numbers.hpp"
#include "io/signature.hpp"
#include "movies/detector.hpp"
#include "movies/stems.hpp"
#include "movies/trajectory.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// What the index says of a movie.
struct MovieResult {
  double pixel_size = 0;
  double sum_pixel_size = 0;
  Trajectory::Travel travel;
};

void check_motion_job(const MotionJob& job, const RunOptions& options) {
  require_input_names(job.movies);
  if (job.folder.empty()) throw UsageError("the output folder has no name");
  if (job.dose && job.total_dose) throw UsageError("--dose and --total-dose exclude each other");
  if (!job.dose && !job.total_dose)
    throw UsageError("motion needs --dose or --total-dose; --dose 0 sums the frames without weights");
  const auto require = [](const char* flag, double value, double least, double most) {
    if (!(value >= least && value <= most))
      throw UsageError(fmt::format("{} must be from {} to {}, not {}", flag, least, most, value));
  };
  constexpr double most_dose = 1e6;
  require("--dose", job.dose.value_or(0), 0, most_dose);
  require("--total-dose", job.total_dose.value_or(0), 0, most_dose);
  require("--pre-exposure", job.pre_exposure, 0, most_dose);
  require("--bin", job.bin, 1, 64);
  require("--gain-rot", job.gain_use.rotation.value_or(0), 0, 3);
  require("--gain-flip", job.gain_use.flip.value_or(0), 0, 2);
  if (job.gain.empty() && (job.gain_use.rotation || job.gain_use.flip || job.gain_use.divides))
    throw UsageError("--gain-rot, --gain-flip and --gain-mode need --gain");
  check_microscope(job.microscope);
  const PixelType type = options.write.type.value_or(PixelType::float32);
  if (options.same_type || (type != PixelType::float32 && type != PixelType::float16))
    throw UsageError("the sums of movies are float32 or float16");
}

std::string describe_dose(const Movie& movie, double pre_exposure) {
  const std::int64_t count = movie.input.images.size();
  const std::string frames = movie.is_eer() ? fmt::format("{} groups of {} EER frames", count,
                                                          movie.input.file.options().eer_grouping)
                                            : fmt::format("{} frames", count);
  if (movie.dose == 0) return frames + ", which are not weighted by dose";
  return fmt::format("total dose {:.4g} e/A^2, in {} with {:.4g} each{}",
                     movie.dose * static_cast<double>(count), frames, movie.dose,
                     pre_exposure > 0 ? fmt::format(", after {:.4g}", pre_exposure) : "");
}

class MotionWork final : public MicrographJob {
 public:
  explicit MotionWork(const MotionJob& job) : job_(job), index_path_(path_of(index_stem, ".star")) {}

  const std::string& index_path() const { return index_path_; }

  std::vector<MicrographTask> plan(Run& run, const Journal& journal) override {
    Settings settings;
    settings.add_common(run.options());
    std::vector<std::string> words = settings.words();
    std::ranges::move(detector_words(job_), std::back_inserter(words));
    const auto rows = run.options().open.tiff_rows;
    words.push_back(fmt::format("{} {} {} {} {} {} {}", job_.dose.value_or(-1), job_.total_dose.value_or(-1),
                                job_.bin, job_.local, job_.unweighted, job_.spectra,
                                rows ? to_string(*rows) : ""));
    words.emplace_back();

    list_.emplace(run, MicrographList::Kind::movies, job_.movies, job_.microscope,
                  std::bind_front(&MotionWork::is_no_movie, this, std::ref(run)));
    std::vector<MicrographTask> tasks;
    for (const Micrograph& movie : list_->items()) {
      Interruption::check();
      words.back() = fmt::format("{} {} {}", movie.microscope.pixel_size.value_or(0),
                                 movie.microscope.voltage.value(), job_.pre_exposure + movie.pre_exposure);
      tasks.push_back({movie, "", entry_for(journal, movie, words)});
    }
    choose_stems(run, tasks, job_.folder, journal);
    for (MicrographTask& task : tasks) {
      for (const auto& [label, ending] : files()) task.outputs.push_back(path_of(task.key, ending));
      stems_.push_back(task.key);
    }
    refuse_to_replace_inputs(tasks);
    return tasks;
  }

  void open_outputs(Run& run, std::span<const MicrographTask> wanted) override {
    run.outputs().folder(job_.folder);
    index_.emplace(run.outputs(), run.outputs().protect(index_path_), run.options().write.producer,
                   wanted.empty());
    Outputs trial(run.options().write, run.log(), [] {});
    for (const MicrographTask& task : wanted) {
      for (const std::string& path : task.outputs) trial.protect(path);
    }
  }

  Open prepare(Run& run, std::span<const MicrographTask> wanted, Journal& journal) override {
    run.context();
    return [this, &run, detector = std::make_shared<const Detector>(job_, run, wanted, journal)](
               const MicrographTask& task, Log& log) { return open(run, *detector, task, log); };
  }

  void finish(Run& run, Results results) override {
    write_index(run, results, run.options().update, index_.value());
  }

  /// Its rows for the movies that were done again no longer hold.
  void salvage(Run& run, Results results) override {
    Outputs outputs(run.options().write, run.log(), [] {});
    MicrographOutput index(outputs, outputs.protect(index_path_), run.options().write.producer);
    write_index(run, results, true, index);
    outputs.commit([](const auto& /*datasets*/) {});
  }

 private:
  std::string path_of(const std::string& stem, const std::string& ending) const {
    return std::filesystem::path(job_.folder) / (stem + ending);
  }

  /// Each movie's, with their columns in the index.
  std::vector<std::pair<const char*, std::string>> files() const {
    std::vector<std::pair<const char*, std::string>> all = {{micrograph_label, ".mrc"},
                                                            {trajectory_label, ".star"}};
    if (job_.unweighted) all.emplace_back(unweighted_label, std::string(unweighted_suffix) + ".mrc");
    if (job_.spectra) all.emplace_back(spectrum_label, std::string(spectrum_suffix) + ".mrc");
    return all;
  }

  bool is_no_movie(Run& run, const std::string& match, bool of_pattern) const {
    const Place place = place_of(match);
    for (const std::string& other : {job_.gain, job_.defects}) {
      if (other.empty() || place != place_of(other)) continue;
      run.note(match, "describes the detector, so it is not taken for a movie");
      return true;
    }
    return of_pattern && place[0].starts_with(place_of(job_.folder)[0] + '/') &&
           is_signed_by(detail::read_signature(match), run.options().write.producer);
  }

  void refuse_to_replace_inputs(std::span<const MicrographTask> tasks) const {
    std::set<std::string> inputs;
    for (const MicrographTask& task : tasks) inputs.insert(place_of(task.source.file)[0]);
    for (const std::string& path : {job_.gain, job_.defects}) {
      if (!path.empty()) inputs.insert(place_of(path)[0]);
    }
    for (const MicrographTask& task : tasks) {
      for (const std::string& path : task.outputs) {
        if (inputs.contains(place_of(path)[0]) || detail::FileInUse::covers(path))
          throw FileError(path, "is an input, and would be overwritten");
      }
    }
  }

  Compute open(Run& run, const Detector& detector, const MicrographTask& task, Log& log) const {
    const Micrograph& source = task.source;
    const Movie movie = Movie::open(source.file, job_, run.options(), run.cache(), log);
    detector.require_fit(movie);
    const Input& input = movie.input;
    const OpenOptions& opened = input.file.options();
    const auto pixel_size =
        source.microscope.pixel_size ? source.microscope.pixel_size : input.file.reader().info().pixel_size;
    if (!pixel_size) throw FileError(source.file, "does not state its pixel size; give --pixel-size");
    if (movie.is_eer() && opened.eer_upsampling > 1 && source.microscope.pixel_size)
      log.note(fmt::format("{} A is taken for the size of the upsampled pixels, as in RELION", *pixel_size));
    read_ahead(run.cache(), input.images);

    Trajectory trajectory{.movie = source.file,
                          .gain = detector.gain_name,
                          .defects = detector.defects_name,
                          .shape = input.images.shape(),
                          .frames = input.total,
                          .first_frame = input.first,
                          .pixel_size = detail::rounded(*pixel_size, 6),
                          .dose = movie.dose,
                          .pre_exposure = job_.pre_exposure + source.pre_exposure,
                          .voltage = source.microscope.voltage.value(),
                          .eer_grouping = movie.is_eer() ? opened.eer_grouping : 0,
                          .eer_upsampling = opened.eer_upsampling};
    const MotionOptions options{
        .dose = movie.dose,
        .pre_exposure = trajectory.pre_exposure + movie.dose * static_cast<double>(input.first),
        .pixel_size = trajectory.pixel_size,
        .voltage = trajectory.voltage,
        .gain = detector.gain,
        .defects = detector.defects,
        .local = job_.local,
        .bin = job_.bin,
        .unweighted = job_.unweighted,
        .power_spectrum = job_.spectra};
    log.info(describe_dose(movie, options.pre_exposure));
    constexpr double most_usual_dose = 250;
    if (movie.dose * static_cast<double>(input.total) > most_usual_dose)
      log.warning(
          "its total dose is far more than a specimen bears; --dose is for one stored frame, and for EER a "
          "raw one");

    return [&run, &task, &log, frames = input.images, options, trajectory]() mutable -> Write {
      CorrectedMovie corrected = correct_motion(run.context(), frames, options);
      if (std::ranges::count(corrected.drift, Status::blank, &Drift::status) == frames.size())
        throw FileError(task.source.file, "all of its frames are blank");
      if (const auto lost = frames.size() - std::ranges::count(corrected.drift, Status::ok, &Drift::status);
          lost > 0)
        log.alert(fmt::format("{} of its {} frames could not be aligned", lost, frames.size()));
      run.context().synchronize();  // or the writer would wait for the next movie too
      trajectory.drift = std::move(corrected.drift);
      trajectory.hot_pixels = std::move(corrected.hot_pixels);
      return [&run, &task, &log, corrected = std::move(corrected), trajectory = std::move(trajectory)] {
        return write(run.options().write, task, corrected, trajectory, log);
      };
    };
  }

  static TaskValues write(const WriteOptions& options, const MicrographTask& task,
                          const CorrectedMovie& corrected, Trajectory trajectory, Log& log) {
    const double sum_pixel_size = corrected.sum.header().pixel_size().value();
    trajectory.bin = sum_pixel_size / trajectory.pixel_size;
    Outputs outputs(options, log, [] {});
    auto path = task.outputs.begin();
    outputs.stack(outputs.protect(*path++)).append(corrected.sum);
    detail::TextOutput& star = outputs.poses(outputs.protect(*path++));
    trajectory.write(star);
    if (corrected.unweighted) outputs.stack(outputs.protect(*path++)).append(*corrected.unweighted);
    // A spectrum's amplitudes may be beyond float16.
    Outputs spectrum({.force = options.force, .producer = options.producer}, log, [] {});
    if (corrected.power_spectrum) spectrum.stack(spectrum.protect(*path++)).append(*corrected.power_spectrum);
    outputs.flush_stacks();
    for (Outputs* each : {&spectrum, &outputs}) each->commit([](const auto& /*datasets*/) {});
    return values_of(MovieResult{trajectory.pixel_size, sum_pixel_size, trajectory.travel()});
  }

  MicrographTable index_of(Results results) const {
    std::vector<std::int64_t> rows = detail::count_up(std::ssize(results));
    std::erase_if(rows, [&](std::int64_t row) { return !results[row]; });
    MicrographTable index = list_.value().table();
    index.rows = index.rows.select(rows);
    // What the input says of earlier sums is not true of these.
    for (const char* label : {unweighted_label, spectrum_label}) index.rows.erase(label);
    for (const auto& [label, ending] : files()) {
      std::vector<std::string> paths;
      for (const std::int64_t row : rows) paths.push_back(path_of(stems_[row], ending));
      index.rows.set(label, paths);
    }
    const auto column = [&](const auto& value_of) {
      std::vector<double> values;
      for (const std::int64_t row : rows)
        values.push_back(detail::rounded(value_of(result_from<MovieResult>(results[row].value())), 6));
      return values;
    };
    index.set_optics(movie_pixel_label, column([](const MovieResult& movie) { return movie.pixel_size; }));
    index.set_optics(micrograph_pixel_label,
                     column([](const MovieResult& movie) { return movie.sum_pixel_size; }));
    index.rows.set("rlnAccumMotionTotal",
                   column([](const MovieResult& movie) { return movie.travel.early + movie.travel.late; }));
    index.rows.set("rlnAccumMotionEarly",
                   column([](const MovieResult& movie) { return movie.travel.early; }));
    index.rows.set("rlnAccumMotionLate", column([](const MovieResult& movie) { return movie.travel.late; }));
    return index;
  }

  /// The rows of the index that is there, for the sums that still are and that `index` does not list.
  std::optional<MicrographTable> earlier_rows(Run& run, const MicrographTable& index) const {
    if (!is_signed_by(detail::read_signature(index_path_), run.options().write.producer)) return std::nullopt;
    std::set<Place> listed;
    for (const std::string& path : index.rows[micrograph_label].texts()) listed.insert(place_of(path));
    try {
      MicrographTable earlier = MicrographTable::read(index_path_);
      earlier.rows = earlier.rows.filter([&](Table::Row row) {
        const std::string path(row.text(micrograph_label));
        std::error_code absent;
        return std::filesystem::exists(path, absent) && !listed.contains(place_of(path));
      });
      return earlier.rows.size() > 0 ? std::optional(earlier) : std::nullopt;
    } catch (const Error& error) {
      run.log().warning(fmt::format("{}; it is replaced, and lists only this run's movies", error.what()));
      return std::nullopt;
    }
  }

  void write_index(Run& run, Results results, bool keeps_earlier, MicrographOutput& output) const {
    MicrographTable index = index_of(results);
    if (const auto earlier = keeps_earlier ? earlier_rows(run, index) : std::nullopt)
      index = index.rows.size() > 0 ? MicrographTable::join({*earlier, index}) : *earlier;
    output.write(index.grouped());
  }

  const MotionJob& job_;
  std::string index_path_;
  std::optional<MicrographList> list_;
  std::vector<std::string> stems_;
  std::optional<MicrographOutput> index_;
};

}  // namespace
}  // namespace jobs

JobSummary run(const MotionJob& job, const RunOptions& options) {
  jobs::check_motion_job(job, options);
  jobs::MotionWork work(job);
  return jobs::launch_on_micrographs({"motion"}, options, work.index_path(), "movies", work);
}

}  // namespace imgcache
