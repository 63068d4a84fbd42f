#include "io/listed_stacks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/format_list.hpp"

namespace imgcache::detail {

std::optional<std::int64_t> ListedStacks::Member::position_of(std::int64_t number) const {
  if (numbers.empty()) return number < info.count ? std::optional(number) : std::nullopt;
  const auto found = std::ranges::lower_bound(numbers, number);
  if (found == numbers.end() || *found != number) return std::nullopt;
  return found - numbers.begin();
}

void ListedStacks::Member::verify() const {
  const auto now = FileState::of(split_file_name(path).file);
  if (now && now != state) throw FileError(path, "has changed since it was opened");
}

ListedStacks::Member& ListedStacks::add(const std::string& path) {
  const FileName name = split_file_name(path);
  const auto state = FileState::of(name.file);
  if (!state) throw_errno(name.file, "cannot open");
  const std::pair key(state->identity, name.dataset);
  if (const auto known = members_.find(key); known != members_.end()) return known->second;

  if (std::ranges::find(unfinished_, state->identity) != unfinished_.end()) {
    throw FileError(path, "is a list that includes itself");
  }
  if (unfinished_.size() > deepest_nesting) {
    throw FileError(path, fmt::format("lies more than {} lists deep, which is the limit", deepest_nesting));
  }
  unfinished_.push_back(state->identity);
  std::shared_ptr<const Reader> opened = open_listed_reader(path, *this);
  unfinished_.pop_back();

  Member& member = members_
                       .emplace(key, Member{std::filesystem::absolute(path), *state,
                                            InputClaim(state->identity), opened->info()})
                       .first->second;
  if (const std::int64_t count = member.info.count; opened->index(count - 1) != count - 1) {
    for (std::int64_t position = 0; position < count; ++position)
      member.numbers.push_back(opened->index(position));
  }
  keep_open(member, std::move(opened));
  return member;
}

std::shared_ptr<const Reader> ListedStacks::reader(Member& member) {
  {
    const std::lock_guard lock(mutex_);
    if (member.reader) {
      const auto place = std::ranges::find(open_, &member);
      if (place != open_.end()) open_.splice(open_.begin(), open_, place);
      return member.reader;
    }
  }
  member.verify();
  std::shared_ptr<const Reader> opened = open_reader(member.path);
  member.verify();
  keep_open(member, opened);
  return opened;
}

void ListedStacks::keep_open(Member& member, std::shared_ptr<const Reader> reader) {
  std::shared_ptr<const Reader> oldest;  // closed after the lock is released
  const std::lock_guard lock(mutex_);
  if (member.reader) return;
  member.reader = std::move(reader);
  if (member.reader->list()) return;
  open_.push_front(&member);
  if (open_.size() > most_open) {
    oldest = std::move(open_.back()->reader);
    open_.pop_back();
  }
}

}  // namespace imgcache::detail
