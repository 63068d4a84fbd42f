#include "io/lists/listed_stacks.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/skipping.hpp"
#include "io/truncated_stack.hpp"

namespace imgcache::detail {
namespace {

/// An open stack may take two descriptors, and the rest of the job needs some.
std::size_t stacks_to_keep_open() {
  rlimit descriptors{};
  if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0) return ListedStacks::most_open;
  return std::clamp<std::size_t>(descriptors.rlim_cur / 8, 1, ListedStacks::most_open);
}

}  // namespace

std::optional<std::int64_t> ListedStacks::Member::position_of(std::int64_t number) const {
  if (numbers.empty()) return number < info.count ? std::optional(number) : std::nullopt;
  const auto found = std::ranges::lower_bound(numbers, number);
  if (found == numbers.end() || *found != number) return std::nullopt;
  return found - numbers.begin();
}

bool ListedStacks::Member::has_changed() const {
  const auto now = FileState::of(split_file_name(path).file);
  return now && now != state;
}

void ListedStacks::Member::verify() const {
  if (has_changed()) throw FileError(path, "has changed since it was opened");
}

ListedStacks::ListedStacks(const OpenOptions& options, std::optional<FileIdentity> list)
    : options_(options), open_limit_(stacks_to_keep_open()) {
  if (list) unfinished_.push_back({*list});
}

ListedStacks::Member& ListedStacks::add(const std::string& path, Sections sections, Naming naming) {
  const FileName name = split_file_name(path);
  const auto state = FileState::of(name.file);
  if (!state) throw_errno(name.file, "cannot open");
  if (std::ranges::count(unfinished_, state->identity, &Unfinished::identity) > 0) {
    refuse(path, "is a list that includes itself");
  }
  const auto check_depth = [&](int below) {
    if (std::ssize(unfinished_) + below <= limits::list_depth) return;
    refuse(path,
           fmt::format("its images lie more than {} lists deep, which is the limit", limits::list_depth));
  };
  check_depth(0);

  const auto [place, is_new] = members_.emplace(
      std::tuple(state->identity, name.dataset, sections, naming),
      Member{std::filesystem::absolute(path), *state, FileInUse(state->identity), sections, naming});
  Member& member = place->second;
  if (is_new) {
    link(name.file);
    open(member, path);
  }
  check_depth(member.depth);  // a known list may have been met higher up
  if (!unfinished_.empty()) unfinished_.back().depth = std::max(unfinished_.back().depth, member.depth + 1);
  return member;
}

void ListedStacks::open(Member& member, const std::string& path) {
  std::shared_ptr<const Reader> opened;
  unfinished_.push_back({member.state.identity});
  try {
    opened = open_file(member, path);
  } catch (const TruncatedStack& error) {
    member.failure = error;
    member.info.count = member.sections == Sections::volume ? 1 : error.count();
  } catch (const FileError& error) {
    member.failure = error;
  }
  member.depth = opened ? unfinished_.back().depth : 0;
  unfinished_.pop_back();
  if (!opened) return;

  member.info = opened->info();
  member.type = opened->type();
  member.mixes_pixel_sizes = opened->mixes_pixel_sizes();
  member.optics_vary = opened->optics_vary();
  if (const std::int64_t count = member.info.count; count > 0 && opened->index(count - 1) != count - 1) {
    for (std::int64_t position = 0; position < count; ++position)
      member.numbers.push_back(opened->index(position));
  }
  if (opened->list()) {
    member.list = std::move(opened);
    return;
  }
  // The end of a truncated file.
  for (std::int64_t position = member.info.count; position-- > 0 && opened->unreadable(position);)
    mark_damaged(member, position, opened->damage(position).value_or(""));
  for (const std::string& linked : opened->linked_files()) link(linked);
  keep_open(member, std::move(opened));
}

std::shared_ptr<const Reader> ListedStacks::open_file(const Member& member, const std::string& path) {
  OpenOptions options = options_;
  options.volume = member.sections == Sections::volume;
  if (options.volume) options.stack = false;
  if (member.naming == Naming::by_list) {
    options.tiff_rows = TiffRows::bottom;
    options.axes_if_untold = true;
  }
  return open_listed_reader(path, options, member.sections == Sections::stack, *this);
}

void ListedStacks::refuse(const std::string& path, const std::string& cause) {
  refused_ = true;
  throw FileError(path, cause);
}

bool ListedStacks::skips(const FileError& failure) const {
  return options_.skip_bad && !refused_ && is_damage(failure);
}

std::shared_ptr<const Reader> ListedStacks::reader(Member& member) {
  if (member.list) return member.list;
  {
    const std::lock_guard lock(mutex_);
    if (member.reader) {
      open_.splice(open_.begin(), open_, std::ranges::find(open_, &member));
      return member.reader;
    }
  }
  member.verify();
  std::shared_ptr<const Reader> opened = open_file(member, member.path);
  member.verify();
  keep_open(member, opened);
  return opened;
}

void ListedStacks::keep_open(Member& member, std::shared_ptr<const Reader> reader) {
  std::shared_ptr<const Reader> oldest;  // closed after the lock is released
  const std::lock_guard lock(mutex_);
  if (member.reader) return;
  member.reader = std::move(reader);
  open_.push_front(&member);
  if (open_.size() > open_limit_) {
    oldest = std::move(open_.back()->reader);
    open_.pop_back();
  }
}

void ListedStacks::mark_damaged(Member& member, std::int64_t position, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  // The lowest position's, so that it does not depend on the order of the threads.
  if (member.damaged.empty() || position < *member.damaged.begin()) member.damage = cause;
  member.damaged.insert(position);
  any_damaged_ = true;
}

std::optional<std::string> ListedStacks::damage(const Member& member, std::int64_t position) const {
  if (member.list) return member.list->damage(position);
  if (!any_damaged_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return member.damaged.contains(position) ? std::optional(member.damage) : std::nullopt;
}

}  // namespace imgcache::detail
