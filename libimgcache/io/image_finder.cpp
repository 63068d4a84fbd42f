#include "io/image_finder.hpp"

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>
#include <map>

#include "io/file_name.hpp"
#include "io/file_stamp.hpp"

namespace imgcache::detail {
namespace {

/// A file and its dataset.
using StackIdentity = std::pair<FileIdentity, std::string>;

std::optional<StackIdentity> identify(const std::optional<std::string>& path) {
  if (!path) return std::nullopt;
  const FileName name = split_file_name(*path);
  const auto state = FileState::of(name.file);
  return state ? std::optional(StackIdentity(state->identity, name.dataset)) : std::nullopt;
}

/// A file's only dataset need not be named.
bool is_same_stack(const std::optional<StackIdentity>& a, const std::optional<StackIdentity>& b) {
  return a && b && a->first == b->first && (a->second == b->second || a->second.empty() || b->second.empty());
}

}  // namespace

std::optional<std::int64_t> position_of_number(const Reader& stack, std::int64_t number) {
  const std::int64_t count = stack.info().count;
  if (number < count && stack.index(number) == number) return number;
  using Position = boost::counting_iterator<std::int64_t>;
  const std::int64_t position = *std::partition_point(
      Position(0), Position(count), [&](std::int64_t other) { return stack.index(other) < number; });
  return position < count && stack.index(position) == number ? std::optional(position) : std::nullopt;
}

ImageFinder::ImageFinder(const Reader& stack, const std::string& stack_path, const ImageList& wanted)
    : stack_(stack), wanted_(wanted) {
  std::map<std::string_view, std::int32_t> by_name = {{stack_path, the_stack}};
  std::map<StackIdentity, std::int32_t> by_identity;
  if (const auto list = stack.list()) {
    const ListedPaths paths(stack_path);
    std::vector<std::int32_t> first_names;  // of the same file
    for (const std::string_view name : list->files()) {
      auto file = static_cast<std::int32_t>(first_names.size());
      if (const auto identity = identify(paths.find(name)))
        file = by_identity.emplace(*identity, file).first->second;
      by_name.emplace(name, file);
      first_names.push_back(file);
    }
    for (std::int64_t row = 0; row < list->size(); ++row) {
      entries_.push_back({{first_names[list->image(row).file], std::max(list->image(row).number, 0)}, row});
    }
    std::ranges::stable_sort(entries_, {}, &Entry::image);
  }

  const ListedPaths paths(wanted.text().path());
  const auto stack_identity = identify(stack_path);
  for (const std::string_view name : wanted.files()) {
    const auto identity = identify(paths.find(name));
    std::optional<std::int32_t>& file = files_.emplace_back();
    if (by_name.contains(name)) file = by_name[name];
    if (identity && by_identity.contains(*identity)) file = by_identity[*identity];
    if (is_same_stack(identity, stack_identity)) file = the_stack;
  }
}

std::optional<std::int64_t> ImageFinder::take(std::int64_t row) {
  const auto file = files_[wanted_.image(row).file];
  const std::int32_t number = std::max(wanted_.image(row).number, 0);
  if (!file) return std::nullopt;
  if (file == the_stack) return position_of_number(stack_, number);
  const auto found = std::ranges::equal_range(entries_, std::pair(*file, number), {}, &Entry::image);
  if (found.empty()) return std::nullopt;
  return found[found.front().taken++ % std::ssize(found)].position;
}

}  // namespace imgcache::detail
