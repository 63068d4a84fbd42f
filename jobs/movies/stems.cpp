#include "movies/stems.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "io/file/file_name.hpp"
#include "io/output_format.hpp"

namespace imgcache::jobs {
namespace {

/// A movie's possible stems, the best first.
class StemChoices {
 public:
  explicit StemChoices(const std::string& movie) {
    const auto [file, part] = detail::split_file_name(movie);
    std::filesystem::path path = std::filesystem::absolute(file).lexically_normal();
    if (!detail::output_format_of(path) && detail::output_format_of(path.stem()))
      path.replace_extension();  // a.mrc.bz2
    const std::string stem = path.stem();
    const std::vector<std::string> groups = detail::split_object_name(detail::without_slice(part));
    named_ = {stem};
    if (!groups.empty()) named_.push_back(fmt::format("{}_{}", stem, fmt::join(groups, "_")));
    named_.push_back(fmt::format("{}_{}", path.parent_path().filename().string(), stem));
    if (path.has_extension())
      named_.push_back(fmt::format("{}_{}", stem, path.extension().string().substr(1)));
  }

  const std::vector<std::string>& named() const { return named_; }
  /// Those, and then the numbered ones.
  std::string operator[](std::size_t i) const {
    return i < named_.size() ? named_[i] : fmt::format("{}_{}", named_[0], i - named_.size() + 1);
  }

 private:
  std::vector<std::string> named_;
};

class StemChooser {
 public:
  StemChooser(const std::string& folder, const Journal& journal) : folder_(folder), journal_(journal) {}

  /// Of the movie whose sum is there from an earlier run.
  const JournalEntry* owner(const std::string& stem) const {
    std::error_code absent;
    const JournalEntry* entry = journal_.find(stem);
    return entry != nullptr && std::filesystem::exists(folder_ / (stem + ".mrc"), absent) ? entry : nullptr;
  }

  /// Gives a task the stem that an earlier run gave to a movie with the same `mark`.
  void reclaim(MicrographTask& task, const StemChoices& choices, std::string JournalEntry::*mark) {
    for (std::size_t i = 0; task.key.empty(); ++i) {
      const JournalEntry* entry = journal_.find(choices[i]);
      if (entry == nullptr && i >= choices.named().size()) return;
      if (entry != nullptr && entry->*mark == task.entry.*mark) take(task, choices[i]);
    }
  }

  bool was_taken_earlier(const std::string& stem) const {
    for (const std::string suffix : {"", unweighted_suffix, spectrum_suffix}) {
      if (owner(stem + suffix) != nullptr) return true;
      if (stem.ends_with(suffix) && owner(stem.substr(0, stem.size() - suffix.size())) != nullptr)
        return true;
    }
    return false;
  }

  void take(MicrographTask& task, const std::string& stem) {
    const std::array names = {stem, stem + unweighted_suffix, stem + spectrum_suffix};
    if (std::ranges::any_of(names, [&](const std::string& name) { return taken_.contains(name); })) return;
    taken_.insert(names.begin(), names.end());
    task.key = stem;
  }

 private:
  std::filesystem::path folder_;
  const Journal& journal_;
  std::set<std::string> taken_ = {index_stem};
};

}  // namespace

void choose_stems(Run& run, std::span<MicrographTask> tasks, const std::string& folder,
                  const Journal& journal) {
  const bool updates = run.options().update;
  std::vector<StemChoices> choices;
  std::map<std::string, int> claims;
  for (const MicrographTask& task : tasks) {
    for (const std::string& stem : choices.emplace_back(task.source.file).named()) ++claims[stem];
  }
  StemChooser chooser(folder, journal);
  // A movie that has moved is known by its content.
  for (const auto mark : {&JournalEntry::input, &JournalEntry::content}) {
    for (std::size_t i = 0; updates && i < tasks.size(); ++i) chooser.reclaim(tasks[i], choices[i], mark);
  }

  bool told_of_rename = false;
  bool told_of_owner = false;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    MicrographTask& task = tasks[i];
    if (!task.key.empty()) continue;
    for (std::size_t rank = 0; task.key.empty(); ++rank) {
      const std::string stem = choices[i][rank];
      const bool is_shared =
          claims.contains(stem) && claims[stem] > (rank < choices[i].named().size() ? 1 : 0);
      if (!is_shared && !(updates && chooser.was_taken_earlier(stem))) chooser.take(task, stem);
    }
    if (task.key != choices[i][0] && !std::exchange(told_of_rename, true))
      run.note(task.source.file, fmt::format("its stem is not its alone, so its sum is {}.mrc", task.key));
    const JournalEntry* owner = chooser.owner(task.key);
    if (owner != nullptr && owner->input != task.entry.input && !std::exchange(told_of_owner, true))
      run.note(task.source.file,
               fmt::format("its sum replaces {}.mrc of another movie, which --update would keep", task.key));
  }
}

}  // namespace imgcache::jobs
