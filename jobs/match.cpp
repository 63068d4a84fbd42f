#include <fmt/format.h>

#include <filesystem>
#include <imgcache/core/interruption.hpp>

#include "batch/fingerprints.hpp"
#include "core/collectives.hpp"
#include "io/file/file_name.hpp"
#include "picks/match_options.hpp"
#include "picks/match_sample.hpp"
#include "picks/picks_page.hpp"
#include "picks/score_maps.hpp"
#include "picks/shared_search.hpp"
#include "run/matching.hpp"

namespace imgcache {
namespace jobs {
namespace {

/// What a list or a flag says of an image, in place of its file.
std::string stated_optics(const Micrograph& source) {
  const Ctf ctf = source.ctf.value_or(Ctf());
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {}", source.is_listed,
                     source.microscope.pixel_size.value_or(0), source.ctf.has_value(), ctf.defocus_u,
                     ctf.defocus_v, ctf.defocus_angle, ctf.voltage, ctf.spherical_aberration,
                     ctf.amplitude_contrast, ctf.phase_shift, static_cast<int>(ctf.correction));
}

/// As the last match of a shell's pattern is, where the templates were left out.
bool is_another_image(const Stack& templates, const Image& image) {
  constexpr std::int64_t largest_usual_box = 512;
  const Shape shape = templates.shape();
  return shape == image.shape() && std::min(shape.nx, shape.ny) > largest_usual_box;
}

class MatchWork final : public MicrographJob {
 public:
  MatchWork(const MatchJob& job, std::optional<detail::OpenFile> templates)
      : job_(job),
        templates_(std::move(templates)),
        key_prefix_(job.output.substr(detail::split_file_name(job.output).file.size())) {}

  /// The maps must come to rank 0 in order.
  bool shares_tasks() const override { return is_map(templates_) || !job_.maps.empty(); }

  std::vector<MicrographTask> plan(Run& run, const Journal& journal) override {
    const std::vector<Micrograph>& items = list_images(run);
    const auto [first, last] =
        select_images(job_.images[0], run.options().images, std::ssize(items), std::identity());
    first_ = first;
    selected_ = std::span(items).subspan(first, last - first);
    // The sample is of all images, so that --images changes no result.
    std::vector<JournalEntry> entries;
    for (const Micrograph& source : items) {
      Interruption::check();
      entries.push_back(entry_for(journal, source, {stated_optics(source)}));
    }
    MicrographImages images(run.cache(), run.options().open);
    sample_ = MatchSample::choose(items, entries, images,
                                  run.options().update ? journal.find(sample_key()) : nullptr);

    RunOptions options = run.options();
    options.images = {};
    options.write = {};
    Settings settings = match_settings(job_, options);
    settings.add_common(options);
    if (templates_) inputs_.emplace_back(templates_->path(), state_of_templates(journal));
    const std::string common = fmt::format("{} {} {}", fmt::join(settings.words(), " "),
                                           sample_.entry.fingerprint, templates_ ? inputs_[0].second : "");
    std::vector<MicrographTask> tasks;
    for (std::int64_t row = first; row < last; ++row) {
      JournalEntry entry = entries[row];
      inputs_.emplace_back(items[row].name(), entry.fingerprint);
      entry.fingerprint = digest(entry.fingerprint + common);
      tasks.push_back({items[row], key_prefix_ + entry.input, entry});
    }
    return tasks;
  }

  void open_outputs(Run& run, std::span<const MicrographTask> wanted) override {
    check_picks_table(job_.output, wanted, run.options().open);
    refuse_to_replace_inputs(run);
    table_.emplace(run.outputs(), job_.output, run.options().write.producer, wanted.empty());
    if (!job_.report.empty() && !wanted.empty()) page_ = &run.outputs().document(job_.report, ".html");
    if (!job_.maps.empty()) maps_.emplace(run, job_.maps, selected_);
    if (!is_map(templates_)) return;
    Settings settings = match_settings(job_, run.options());
    settings.add_switch("--maps", maps_.has_value());
    saved_.emplace(run, job_.output, settings, inputs_);
  }

  Open prepare(Run& run, std::span<const MicrographTask> /*wanted*/, Journal& journal) override {
    run.timeline().enter("Learning from a sample of the images");
    const auto finder = std::make_shared<Finder>(*this, run, shared_sample(run));
    if (run.is_root()) {
      sample_.set_contrast_is_assumed(finder->search ? finder->search->contrast_is_assumed()
                                                     : finder->picker.value().contrast_is_assumed());
      journal.add(sample_key(), sample_.entry);
    }
    return [this, &run, finder](const MicrographTask& task, Log& log) -> Compute {
      const bool is_own =
          !shares_tasks() || finder->search || rank_of(task, run.ranks()) == run.ranks().rank();
      const PendingImage image = is_own ? finder->open(task.source, run, log) : nullptr;
      return [this, &run, &task, &log, finder, image]() -> Write {
        const auto pick = [&] { return finder->pick(image()); };
        std::optional<ImageResult> result =
            finder->search   ? search_together(run, *finder->search, task, image,
                                             run.is_root() ? &saved_.value() : nullptr, log)
            : shares_tasks() ? work_in_turn(run, task, pick)
                             : pick();
        if (!result) return nullptr;
        if (!job_.maps.empty()) maps_.value().add(static_cast<std::int64_t>(task.position), *result);
        return [values = std::move(result->values)] { return values; };
      };
    };
  }

  void finish(Run& run, Results results) override {
    const PickedImages picked{list_.value(), first_, results, templates_ ? &templates_->reader() : nullptr};
    const PickTotals totals(results);
    if (totals.counts.empty())
      throw FileError(job_.images[0], "gives only images that are still being written");
    run.log().info(fmt::format("objects are {} ({}); threshold {} ({})", totals.contrast_word(),
                               job_.contrast                   ? "as given"
                               : sample_.contrast_is_assumed() ? "assumed"
                                                               : "found from the data",
                               totals.threshold_words(),
                               job_.threshold       ? "as given"
                               : is_map(templates_) ? "for one false positive an image"
                                                    : "chosen from the data"));
    run.log().info(fmt::format("{} picks in {}", totals.picks, count_images(std::ssize(totals.counts))));
    const bool has_changed =
        table_.value().write_text([&](detail::TextOutput& text) { write_picks_table(picked, text); });
    if (maps_) maps_->finish();
    if (saved_) {
      saved_->drop_progress();
      run.summary().resumed = saved_->results_taken();
    }
    if (std::error_code absent; page_ == nullptr && !job_.report.empty() &&
                                (has_changed || !std::filesystem::exists(job_.report, absent)))
      page_ = &run.outputs().document(job_.report, ".html");
    if (page_ != nullptr) report(run, picked);
  }

 private:
  /// One device's processor, which all build from the same sample.
  struct Finder {
    Finder(const MatchWork& work, Run& run, const std::vector<Micrograph>& sources)
        : images(run.cache(), run.options().open) {
      std::vector<Image> sample;
      for (const Micrograph& source : sources) sample.push_back(images.open(source).image[0]);
      const PickOptions options = pick_options(work.job_, sample.at(0), sources[0].name());
      const std::optional<Stack> templates = work.templates_for(sources[0], run);
      const std::string subject = templates ? work.templates_->path() : sources[0].name();
      if (templates && options.method != MatchMethod::ncc && is_another_image(*templates, sample[0]))
        throw FileError(subject,
                        "is taken for the templates, but is as large as the images; --blobs needs none");
      try {
        if (is_map(work.templates_)) {
          search.emplace(run.context(), sample, templates.value()[0], search_options(work.job_, options));
        } else {
          picker.emplace(run.context(), sample, templates, options);
        }
      } catch (const InvalidArgument& error) {
        throw FileError(templates ? sources[0].name() + " with " + subject : subject, error.what());
      }
      if (!run.is_root()) return;
      for (const std::string& note : search ? search->notes() : picker.value().notes())
        run.note(subject, note);
    }

    PendingImage open(const Micrograph& source, Run& run, Log& log) {
      try {
        const MicrographImages::Opened opened = images.open(source);
        if (run.is_root() || !search) {
          for (const std::string& note : opened.file.reader().info().notes) log.note(note);
        }
        read_ahead(run.cache(), opened.image);
        return [opened] { return opened; };
      } catch (const Error&) {
        return [failure = std::current_exception()]() -> MicrographImages::Opened {
          std::rethrow_exception(failure);
        };
      }
    }

    ImageResult pick(const MicrographImages::Opened& opened) {
      return ImageResult::of(opened, picker.value().pick(opened.image[0]), picker->contrast());
    }

    MicrographImages images;
    std::optional<Picker> picker;
    std::optional<MapSearch> search;
  };

  std::string sample_key() const { return key_prefix_ + " sample"; }

  const std::vector<Micrograph>& list_images(Run& run) {
    const OwnOutputs own({job_.output, job_.report, job_.maps, run.options().stats},
                         run.options().write.producer);
    const auto is_no_image = [&](const std::string& match, bool of_pattern) {
      // The shell's patterns find the map too, whose sections are no images.
      const bool may_be_templates = of_pattern ? templates_.has_value() : is_map(templates_);
      return (of_pattern && own.include(match)) ||
             (may_be_templates && place_of(match) == place_of(templates_.value().path()));
    };
    list_.emplace(run, MicrographList::Kind::images, job_.images, Microscope{.pixel_size = job_.pixel_size},
                  is_no_image);
    run.provenance().inputs = job_.images;
    if (templates_) {
      run.provenance().inputs.push_back(templates_->path());
      for (const std::string& note : templates_->reader().info().notes) run.note(templates_->path(), note);
    }
    return list_->items();
  }

  std::string state_of_templates(const Journal& journal) const {
    const detail::Reader& reader = templates_.value().reader();
    std::vector<std::string> words = {to_string(reader.info().shape)};
    for (const std::string& file : reader.linked_files())
      words.push_back(entry_for(journal, {file}, {}).content);
    return entry_for(journal, {templates_->path()}, words).fingerprint;
  }

  /// The images are not open yet, so the outputs cannot see that they are in use.
  void refuse_to_replace_inputs(Run& run) const {
    std::vector<std::pair<Place, std::string>> outputs;
    for (const std::string& path : {job_.output, job_.maps, job_.report, run.options().stats}) {
      if (!path.empty()) outputs.emplace_back(place_of(path), path);
    }
    for (const Micrograph& source : list_.value().items()) {
      const Place input = place_of(source.file);
      for (const auto& [place, path] : outputs) {
        if (overlap(input, place)) throw FileError(path, "is an input, and would be overwritten");
      }
    }
  }

  std::vector<Micrograph> shared_sample(Run& run) const {
    detail::Packer packer;
    if (run.is_root()) {
      for (const Micrograph& source : sample_.sources) put_micrograph(packer, source);
    }
    const std::string message = detail::broadcast(run.ranks(), std::move(packer.bytes));
    std::vector<Micrograph> sources;
    for (detail::Unpacker parts(message); !parts.done();) sources.push_back(take_micrograph(parts));
    return sources;
  }

  /// Templates in TIFF take RELION's order of rows along with a list's images, or they would be mirrored.
  std::optional<Stack> templates_for(const Micrograph& first, Run& run) const {
    if (!templates_) return std::nullopt;
    OpenOptions options = templates_->options();
    if (!first.is_listed || options.tiff_rows || templates_->reader().info().tiff_rows != TiffRows::top)
      return templates_->stack(run.cache());
    options.tiff_rows = TiffRows::bottom;
    return detail::OpenFile(templates_->path(), options).stack(run.cache());
  }

  void report(Run& run, const PickedImages& picked) const {
    const Micrograph& source = sample_.sources.at(0);
    const Image first = MicrographImages(run.cache(), run.options().open).open(source).image[0];
    const auto ratio = [](std::optional<double> size, std::optional<double> other) {
      return size && other ? *size / *other : 1;
    };
    double diameter = pick_options(job_, first, source.name()).diameter;
    if (diameter == 0) {
      constexpr double usual_share_of_box = 0.7;
      const FileInfo& info = templates_.value().reader().info();
      diameter = usual_share_of_box * static_cast<double>(std::min(info.shape.nx, info.shape.ny)) *
                 ratio(info.pixel_size, first.header().pixel_size());
    }
    const std::size_t more = job_.images.size() - 1;
    report_picks(
        run, *page_,
        fmt::format("Picks in {}{}", job_.images[0], more > 0 ? fmt::format(" and {} more", more) : ""),
        picked, [&](const Image& image) {
          return diameter * ratio(first.header().pixel_size(), image.header().pixel_size());
        });
  }

  const MatchJob& job_;
  std::optional<detail::OpenFile> templates_;
  std::string key_prefix_;  ///< the output's dataset, as those of one file share a journal

  // Of rank 0.
  std::optional<MicrographList> list_;
  std::int64_t first_ = 0;
  std::span<const Micrograph> selected_;
  MatchSample sample_;
  SavedSearch::Inputs inputs_;
  std::optional<MicrographOutput> table_;
  detail::OutputFile* page_ = nullptr;
  std::optional<ScoreMaps> maps_;
  std::optional<SavedSearch> saved_;
};

}  // namespace
}  // namespace jobs

JobSummary run(const MatchJob& job, const RunOptions& options) {
  std::optional<detail::OpenFile> templates = jobs::open_templates(job, options);
  RunOptions own = options;
  own.open.volume = false;  // it is about the templates
  // Whole images need no checkpoint, as the journal has each as soon as it is done.
  if (!jobs::is_map(templates) && options.resume) own.update = true;
  jobs::MatchWork work(job, std::move(templates));
  return jobs::launch_on_micrographs({"match"}, own, job.output, "images", work);
}

}  // namespace imgcache
