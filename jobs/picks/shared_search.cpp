#include "picks/shared_search.hpp"

#include <cmath>
#include <imgcache/core/interruption.hpp>

#include "batch/outcomes.hpp"
#include "core/collectives.hpp"

namespace imgcache::jobs {
namespace {

/// The message of the Error by which a step fails, which can go to another rank. Empty if there is none.
std::string error_of(const MicrographTask& task, const std::function<void()>& step) {
  const std::exception_ptr failure = failure_of_input(task.source.file, std::nullopt, step);
  try {
    if (failure) std::rethrow_exception(failure);
    return {};
  } catch (const Error& error) {
    return about(task.source.name(), error.what());
  }
}

class SharedSearch {
 public:
  SharedSearch(Run& run, MapSearch& search, const MicrographTask& task, const PendingImage& image)
      : ranks_(run.ranks()), task_(task), contrast_(search.contrast()) {
    error_ = error_of(task, [&] { search_ = search.begin(opened_.emplace(image()).image[0]); });
  }

  /// On the other ranks, which scan whatever rank 0 announces.
  void help() {
    for (Round round; round = announce({}), round.first < round.last;) {
      scan(round);
      detail::Packer packer;
      packer.put(error_);
      packer.put(progress_.tally.best);
      packer.put(progress_.tally.which);
      ranks_.send(0, std::move(packer.bytes));
    }
  }

  ImageResult lead(SavedSearch& saved, Log& log) {
    if (error_.empty()) error_ = error_of(task_, [&] { run_rounds(saved, log); });
    announce({});
    if (!error_.empty()) throw Error(error_);
    ImageResult result = ImageResult::of(opened_.value(), search_.value().finish(progress_.tally), contrast_);
    saved.save(task_, result);
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// These parts. None ends the search.
  struct Round {
    std::int64_t first = 0;
    std::int64_t last = 0;
  };

  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  Round announce(Round round) {
    detail::Packer packer;
    packer.put(round);
    return detail::Unpacker(detail::broadcast(ranks_, std::move(packer.bytes))).take<Round>();
  }

  void scan(Round round) {
    for (std::int64_t part = round.first + ranks_.rank(); part < round.last && error_.empty();
         part += ranks_.size()) {
      Interruption::check();
      error_ = error_of(task_, [&] { search_.value().scan(part, progress_.tally); });
    }
  }

  void merge_others() {
    for (int rank = 1; rank < ranks_.size(); ++rank) {
      const std::string message = ranks_.receive(rank);
      detail::Unpacker parts(message);
      if (auto error = parts.take<std::string>(); error_.empty()) error_ = std::move(error);
      if (!error_.empty()) continue;
      error_ = error_of(task_, [&] {
        progress_.tally.merge({parts.take<std::vector<float>>(), parts.take<std::vector<std::uint32_t>>()});
      });
    }
    if (!error_.empty()) throw Error(error_);
  }

  /// Rounds grow to about a minute, beside which sending and saving a tally cost little. The tally does not
  /// depend on them.
  void run_rounds(SavedSearch& saved, Log& log) {
    constexpr double longest_round = 60;
    constexpr double first_news = 5;
    const std::int64_t parts = search_.value().parts();
    const std::string plan = fmt::format("{} {} {}", parts, search_->trials(), search_->maps());
    progress_ = saved.take_progress(task_, plan);
    const std::int64_t resumed = progress_.done;
    log.info(fmt::format("searching {} orientations and defoci for {} objects", search_->trials(),
                         contrast_ == imgcache::Contrast::dark ? "dark" : "bright"));
    if (resumed > 0) log.note(fmt::format("resuming after {} of {} parts", resumed, parts));
    const Clock::time_point start = Clock::now();
    for (std::int64_t each = 1; progress_.done < parts;) {
      const Round round = announce({progress_.done, std::min(progress_.done + each * ranks_.size(), parts)});
      scan(round);
      merge_others();
      progress_.done = round.last;
      if (progress_.done == parts) break;
      saved.save(task_, plan, progress_);
      const double seconds = seconds_since(start);
      const double pace = seconds / static_cast<double>(progress_.done - resumed);
      each = std::max<std::int64_t>(
          1, std::llround(std::min(longest_round / (pace * ranks_.size()), 4 * static_cast<double>(each))));
      if (seconds < first_news) continue;
      log.info(fmt::format("{} of {} parts, {} left", progress_.done, parts,
                           format_duration(pace * static_cast<double>(parts - progress_.done))));
    }
  }

  Communicator& ranks_;
  const MicrographTask& task_;
  imgcache::Contrast contrast_;
  std::optional<MicrographImages::Opened> opened_;
  std::optional<ImageSearch> search_;
  SearchProgress progress_;
  std::string error_;
};

}  // namespace

std::optional<ImageResult> search_together(Run& run, MapSearch& search, const MicrographTask& task,
                                           const PendingImage& image, SavedSearch* saved, Log& log) {
  std::optional<ImageResult> result;
  // A record that cannot be used costs only time.
  if (saved != nullptr) error_of(task, [&] { result = saved->take_result(task); });
  if (detail::broadcast(run.ranks(), std::int64_t{result ? 1 : 0}) == 1) return result;
  SharedSearch shared(run, search, task, image);
  if (saved != nullptr) return shared.lead(*saved, log);
  shared.help();
  return std::nullopt;
}

std::optional<ImageResult> work_in_turn(Run& run, const MicrographTask& task,
                                        const std::function<ImageResult()>& work) {
  const int owner = rank_of(task, run.ranks());
  if (run.is_root()) {
    if (owner == 0) return work();
    const std::string message = run.ranks().receive(owner);
    detail::Unpacker parts(message);
    if (const auto error = parts.take<std::string>(); !error.empty()) throw Error(error);
    return ImageResult::unpack(parts.take<std::string>());
  }
  if (owner == run.ranks().rank()) {
    ImageResult result;
    detail::Packer packer;
    packer.put(error_of(task, [&] { result = work(); }));
    packer.put(result.packed());
    run.ranks().send(0, std::move(packer.bytes));
  }
  return std::nullopt;
}

}  // namespace imgcache::jobs
