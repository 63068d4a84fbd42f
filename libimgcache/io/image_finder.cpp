#include "io/image_finder.hpp"

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>

#include "io/file_name.hpp"
#include "io/file_stamp.hpp"
#include "io/image_list.hpp"
#include "io/joined_reader.hpp"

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

/// Gives each file a number, which is the same under all of its names.
class FileNumbers {
 public:
  std::size_t add(std::string_view name, const std::optional<StackIdentity>& identity) {
    const std::size_t number = identity ? by_identity_.try_emplace(*identity, count_).first->second : count_;
    by_name_.try_emplace(std::string(name), number);
    ++count_;
    return number;
  }

  std::optional<std::size_t> find(std::string_view name, const std::optional<StackIdentity>& identity) const {
    if (identity) {
      if (const auto same = by_identity_.find(*identity); same != by_identity_.end()) return same->second;
      // A file's only dataset need not be named.
      const auto other = by_identity_.lower_bound({identity->first, ""});
      if (other != by_identity_.end() && other->first.first == identity->first &&
          (identity->second.empty() || other->first.second.empty()))
        return other->second;
    }
    const auto alike = by_name_.find(name);
    return alike != by_name_.end() ? std::optional(alike->second) : std::nullopt;
  }

 private:
  std::map<std::string, std::size_t, std::less<>> by_name_;
  std::map<StackIdentity, std::size_t> by_identity_;
  std::size_t count_ = 0;
};

}  // namespace

std::optional<std::int64_t> position_of_number(const Reader& stack, std::int64_t number) {
  const std::int64_t count = stack.info().count;
  if (number < count && stack.index(number) == number) return number;
  using Position = boost::counting_iterator<std::int64_t>;
  const std::int64_t position = *std::partition_point(
      Position(0), Position(count), [&](std::int64_t other) { return stack.index(other) < number; });
  return position < count && stack.index(position) == number ? std::optional(position) : std::nullopt;
}

ImageFinder::ImageFinder(const Reader& stack, const std::string& stack_path, const std::string& table_path,
                         std::span<const std::string_view> wanted)
    : stack_(stack) {
  FileNumbers given;
  FileNumbers listed;
  std::map<std::size_t, std::vector<std::size_t>> inputs;  // by their numbers in `given`
  const JoinedReader* joined = as_joined(&stack);
  for (std::size_t input = 0; input < (joined != nullptr ? joined->parts() : 1); ++input) {
    const JoinedReader::Part part = joined != nullptr
                                        ? joined->part(input)
                                        : JoinedReader::Part{.path = stack_path, .list = stack.list()};
    inputs[given.add(part.path, identify(part.path))].push_back(input);
    if (!part.list) continue;
    const ListedPaths paths(part.path);
    std::vector<std::size_t> numbers;
    for (const std::string_view name : part.list->files())
      numbers.push_back(listed.add(name, identify(paths.find(name))));
    for (std::int64_t row = 0; row < part.list->size(); ++row) {
      const ListedImage image = part.list->image(row);
      entries_.push_back({{numbers[image.file], std::max(image.number, 0)}, part.first + row});
    }
  }
  std::ranges::stable_sort(entries_, {}, &Entry::image);

  const ListedPaths paths(table_path);
  for (const std::string_view name : wanted) {
    const auto identity = identify(paths.find(name));
    Holding& file = files_.emplace_back(Holding{.listed = listed.find(name, identity)});
    if (const auto number = given.find(name, identity)) file.inputs = inputs[*number];
  }
}

bool ImageFinder::knows_any() const {
  return std::ranges::any_of(files_, [](const Holding& file) { return file.listed || !file.inputs.empty(); });
}

std::optional<std::int64_t> ImageFinder::position_in(std::size_t input, std::int64_t number) const {
  const JoinedReader* joined = as_joined(&stack_);
  if (joined == nullptr) return position_of_number(stack_, number);
  const JoinedReader::Part part = joined->part(input);
  const auto position = part.member != nullptr ? part.member->position_of(number) : std::nullopt;
  return position ? std::optional(part.first + *position) : std::nullopt;
}

std::optional<std::int64_t> ImageFinder::take(std::size_t file, std::int64_t number, std::int64_t likely) {
  const auto& [inputs, listed] = files_[file];
  if (inputs.size() == 1) return position_in(inputs[0], number);
  if (!inputs.empty()) {
    if (std::ranges::any_of(inputs, [&](std::size_t input) { return position_in(input, number) == likely; }))
      return likely;
    return position_in(inputs[turns_[{file, number}]++ % inputs.size()], number);
  }
  if (!listed) return std::nullopt;
  const auto found = std::ranges::equal_range(entries_, std::pair(*listed, number), {}, &Entry::image);
  if (found.empty()) return std::nullopt;
  return found[found.front().taken++ % std::ssize(found)].position;
}

bool ImageFinder::is_skipped(std::size_t file) const {
  const JoinedReader* joined = as_joined(&stack_);
  const std::vector<std::size_t>& inputs = files_[file].inputs;
  return joined != nullptr && !inputs.empty() && joined->part(inputs[0]).member == nullptr;
}

}  // namespace imgcache::detail
