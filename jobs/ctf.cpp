#include <fmt/core.h>

#include <filesystem>
#include <imgcache/core/interruption.hpp>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"
#include "micrographs/micrograph_images.hpp"
#include "micrographs/micrograph_pass.hpp"
#include "report/ctf_page.hpp"
#include "run/matching.hpp"
#include "tables/image_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// What the table says of a micrograph.
struct CtfResult {
  enum Verdict { fitted, no_rings, blank, not_finite, unreadable };

  double verdict = fitted;
  double pixel_size = 0;
  double defocus_u = 0;
  double defocus_v = 0;
  double defocus_angle = 0;
  double phase_shift = 0;
  double score = 0;
  double resolution = 0;

  static CtfResult of(const CtfEstimate& estimate, double pixel_size) {
    if (const auto& ctf = estimate.ctf) {
      return {fitted,           pixel_size,     ctf->defocus_u,     ctf->defocus_v, ctf->defocus_angle,
              ctf->phase_shift, estimate.score, estimate.resolution};
    }
    const Status status = estimate.status;
    const Verdict cause = status == Status::ok           ? no_rings
                          : status == Status::blank      ? blank
                          : status == Status::unreadable ? unreadable
                                                         : not_finite;
    return {static_cast<double>(cause), pixel_size};
  }

  bool is(Verdict which) const { return verdict == static_cast<double>(which); }

  CtfEstimate estimate() const {
    if (is(fitted))
      return {Ctf{.defocus_u = defocus_u,
                  .defocus_v = defocus_v,
                  .defocus_angle = defocus_angle,
                  .phase_shift = phase_shift},
              score, resolution};
    return {.status = is(no_rings)     ? Status::ok
                      : is(blank)      ? Status::blank
                      : is(unreadable) ? Status::unreadable
                                       : Status::not_finite};
  }
};

void check_ctf_job(const CtfJob& job) {
  require_input_names(job.micrographs);
  if (job.output.empty()) throw UsageError("the output has no name");
  if (detail::table_extension(job.output) == ".lst")
    throw UsageError(job.output + ": this output is STAR, CSV or JSON, not .lst");
  if (!(job.min_defocus >= 0 && job.min_defocus < job.max_defocus && std::isfinite(job.max_defocus)))
    throw UsageError(fmt::format("--min-defocus {} must be at least 0, and below --max-defocus {}",
                                 job.min_defocus, job.max_defocus));
  check_microscope(job.microscope);
}

/// The angle of astigmatism in a STAR file is for RELION's order of rows.
OpenOptions ctf_open_options(const CtfJob& job, const Run& run) {
  OpenOptions options = run.options().open;
  if (!options.tiff_rows && detail::table_extension(job.output) == ".star")
    options.tiff_rows = TiffRows::bottom;
  return options;
}

/// Opens the images that are fitted.
class CtfImages {
 public:
  struct Opened {
    Stack image;
    CtfOptions options;
    double pixel_size;  ///< of the micrograph
    std::function<bool()> is_unreadable;
  };

  CtfImages(const CtfJob& job, Run& run) : job_(job), images_(run.cache(), ctf_open_options(job, run)) {}

  Opened open(const Micrograph& source, Log& log) {
    const MicrographImages::Opened opened = images_.open(source);
    for (const std::string& note : opened.file.reader().info().notes) log.note(note);

    const Microscope& optics = source.microscope;
    const std::optional<double> stored = opened.file.reader().optics(opened.position).pixel_size();
    std::optional<double> pixel_size = optics.pixel_size ? optics.pixel_size : stored;
    const std::optional<double> of_micrograph = pixel_size;
    if (job_.spectra && source.is_listed) {
      // The optics are the micrograph's, and its spectrum is cut to coarser pixels.
      if (!stored)
        throw FileError(source.file, "does not state its pixel size, which is not its micrograph's");
      pixel_size = *stored * (source.listed_pixel_size ? *of_micrograph / *source.listed_pixel_size : 1);
    }
    if (!pixel_size) throw FileError(source.file, "does not state its pixel size; give --pixel-size");
    return {opened.image,
            {.pixel_size = pixel_size,
             .voltage = optics.voltage.value(),
             .spherical_aberration = optics.spherical_aberration.value(),
             .amplitude_contrast = optics.amplitude_contrast.value(),
             .min_defocus = job_.min_defocus,
             .max_defocus = job_.max_defocus,
             .phase_shift = job_.phase_shift,
             .spectrum = job_.spectra},
            of_micrograph.value(),
            [opened] { return opened.file.reader().unreadable(opened.position); }};
  }

 private:
  const CtfJob& job_;
  MicrographImages images_;
};

class CtfWork final : public MicrographJob {
 public:
  explicit CtfWork(const CtfJob& job) : job_(job) {}

  std::vector<MicrographTask> plan(Run& run, const Journal& journal) override {
    const OwnOutputs own({job_.output, job_.report, run.options().stats}, run.options().write.producer);
    const MicrographList& list = list_.emplace(
        run, MicrographList::Kind::micrographs, job_.micrographs, job_.microscope,
        [&](const std::string& match, bool of_pattern) { return of_pattern && own.include(match); });
    const auto [first, last] =
        select_images(job_.micrographs[0], run.options().images, std::ssize(list.items()), std::identity());
    first_row_ = first;
    RunOptions options = run.options();
    options.images = {};
    Settings settings;
    settings.add_common(options);
    std::vector<std::string> words = settings.words();
    const auto rows = ctf_open_options(job_, run).tiff_rows;
    words.push_back(fmt::format("{} {} {} {} {}", job_.min_defocus, job_.max_defocus, job_.phase_shift,
                                job_.spectra, rows ? to_string(*rows) : ""));
    words.emplace_back();

    std::vector<MicrographTask> tasks;
    for (std::int64_t row = first; row < last; ++row) {
      Interruption::check();
      const Micrograph& source = sources_.emplace_back(source_of(row));
      const Microscope& optics = source.microscope;
      words.back() =
          fmt::format("{} {} {} {} {} {}", optics.pixel_size.value_or(0),
                      source.listed_pixel_size.value_or(0), source.is_listed, optics.voltage.value(),
                      optics.spherical_aberration.value(), optics.amplitude_contrast.value());
      const JournalEntry entry = entry_for(journal, source, words);
      tasks.push_back({source,
                       job_.output.substr(detail::split_file_name(job_.output).file.size()) + entry.input,
                       entry});
    }
    return tasks;
  }

  void open_outputs(Run& run, std::span<const MicrographTask> wanted) override {
    table_.emplace(run.outputs(), job_.output, run.options().write.producer, wanted.empty());
    if (!job_.report.empty() && !wanted.empty()) page_ = &run.outputs().document(job_.report, ".html");
  }

  Open prepare(Run& run, std::span<const MicrographTask> /*wanted*/, Journal& /*journal*/) override {
    run.context();
    return [this, &run, images = std::make_shared<CtfImages>(job_, run)](const MicrographTask& task,
                                                                         Log& log) -> Compute {
      const CtfImages::Opened opened = images->open(task.source, log);
      read_ahead(run.cache(), opened.image);
      return [this, &run, &log, opened]() -> Write {
        CtfEstimate estimate = estimate_ctf(run.context(), opened.image[0], opened.options);
        if (opened.is_unreadable()) estimate.status = Status::unreadable;
        if (!estimate.ctf) log.alert(describe_lack(estimate.status) + ", so it gets no CTF");
        return [result = CtfResult::of(estimate, opened.pixel_size)] { return values_of(result); };
      };
    };
  }

  void finish(Run& run, Results results) override {
    std::vector<std::int64_t> rows;
    std::vector<CtfResult> found;
    for (std::int64_t i = 0; i < std::ssize(results); ++i) {
      if (!results[i]) continue;
      rows.push_back(first_row_ + i);
      run.count(found.emplace_back(result_from<CtfResult>(*results[i])).estimate().status);
    }
    const Table table = table_of(rows, found);
    const bool has_changed = table_.value().write(table);
    if (std::error_code absent; page_ == nullptr && !job_.report.empty() &&
                                (has_changed || !std::filesystem::exists(job_.report, absent)))
      page_ = &run.outputs().document(job_.report, ".html");
    if (const std::int64_t lacking = std::ssize(found) - table.size(); lacking > 0)
      run.log().alert(fmt::format("no CTF for {} of {} micrographs, which {} leaves out", lacking,
                                  found.size(), job_.output));
    if (page_ != nullptr) report(run, results);
  }

 private:
  std::string describe_lack(Status status) const {
    return status == Status::ok
               ? fmt::format("shows no rings for a defocus of {} to {} A", job_.min_defocus, job_.max_defocus)
           : status == Status::blank      ? "is blank"
           : status == Status::unreadable ? "is damaged"
                                          : "has pixels that are not finite";
  }

  /// The image that is fitted for a row.
  Micrograph source_of(std::int64_t row) const {
    Micrograph source = list_.value().items()[row];
    if (!job_.spectra || !source.is_listed) return source;
    const Table& rows = list_->table().rows;
    const std::string_view name = rows.contains(spectrum_label) ? rows[spectrum_label].text(row) : "";
    // The second is what a join of tables gives those that lack the column.
    if (detail::is_missing_cell(name) || name == "0")
      throw FileError(source.name(),
                      fmt::format("has no {} in its STAR file, which --spectra needs", spectrum_label));
    const Micrograph spectrum = micrograph_named(name);
    source.file = spectrum.file;
    source.number = spectrum.number;
    return source;
  }

  /// The optics groups are those of all that were read.
  Table table_of(const std::vector<std::int64_t>& rows, const std::vector<CtfResult>& found) const {
    MicrographTable table = list_.value().table();
    table.rows = table.rows.select(rows);
    for (const char* of_earlier_fit : {"rlnPhaseShift", "rlnCtfImage", "rlnCtfValidationScore"})
      table.rows.erase(of_earlier_fit);
    const auto column = [&](const auto& value_of, int digits) {
      std::vector<double> values;
      for (const CtfResult& result : found)
        values.push_back(detail::rounded(std::invoke(value_of, result), digits));
      return values;
    };
    table.set_optics(micrograph_pixel_label, column(&CtfResult::pixel_size, 6));
    table.rows.set("rlnDefocusU", column(&CtfResult::defocus_u, 2));
    table.rows.set("rlnDefocusV", column(&CtfResult::defocus_v, 2));
    table.rows.set("rlnCtfAstigmatism",
                   column([](const CtfResult& fit) { return std::abs(fit.defocus_u - fit.defocus_v); }, 2));
    table.rows.set("rlnDefocusAngle", column(&CtfResult::defocus_angle, 2));
    if (job_.phase_shift) table.rows.set("rlnPhaseShift", column(&CtfResult::phase_shift, 2));
    table.rows.set("rlnCtfFigureOfMerit", column(&CtfResult::score, 6));
    table.rows.set("rlnCtfMaxResolution", column(&CtfResult::resolution, 3));
    return table.grouped().filter([&](Table::Row row) { return found[row.position].is(CtfResult::fitted); });
  }

  /// The few that it shows are fitted again, as those of earlier runs and of other ranks have no picture.
  void report(Run& run, Results results) const {
    std::vector<ReportedCtf> fits(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      fits[i].name = list_.value().items()[first_row_ + i].name();
      if (results[i]) fits[i].estimate = result_from<CtfResult>(*results[i]).estimate();
    }
    CtfImages images(job_, run);
    Log silent(nullptr, 0);
    const std::size_t more = job_.micrographs.size() - 1;
    report_ctfs(
        run, *page_,
        fmt::format("CTFs of {}{}", job_.micrographs[0], more > 0 ? fmt::format(" and {} more", more) : ""),
        fits, [&](std::size_t i) -> std::optional<Image> {
          run.check();
          try {
            CtfImages::Opened opened = images.open(sources_[i], silent);
            opened.options.picture = true;
            return estimate_ctf(run.context(), opened.image[0], opened.options).picture;
          } catch (const FileError&) {
            return std::nullopt;  // it has gone since
          }
        });
  }

  const CtfJob& job_;
  std::optional<MicrographList> list_;
  std::int64_t first_row_ = 0;
  std::vector<Micrograph> sources_;
  std::optional<MicrographOutput> table_;
  detail::OutputFile* page_ = nullptr;
};

}  // namespace
}  // namespace jobs

JobSummary run(const CtfJob& job, const RunOptions& options) {
  jobs::check_ctf_job(job);
  jobs::CtfWork work(job);
  return jobs::launch_on_micrographs({"ctf"}, options, job.output, "micrographs", work);
}

}  // namespace imgcache
