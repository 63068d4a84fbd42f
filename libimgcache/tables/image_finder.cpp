#include "tables/image_finder.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/file/file_stamp.hpp"
#include "io/lists/image_list.hpp"
#include "io/lists/joined_reader.hpp"

namespace imgcache::detail {
namespace {

/// A file and its dataset.
using StackIdentity = std::pair<FileIdentity, std::vector<std::string>>;

std::optional<StackIdentity> identify(const std::optional<std::string>& path) {
  if (!path) return std::nullopt;
  const FileName name = split_file_name(*path);
  const auto state = FileState::of(name.file);
  return state ? std::optional(StackIdentity(state->identity, split_object_name(name.dataset)))
               : std::nullopt;
}

/// The files of a stack. Each has a number, which is the same under all of its names.
class HeldFiles {
 public:
  using ChecksumOf = std::function<std::optional<std::int64_t>()>;

  struct Found {
    std::optional<std::size_t> number;
    bool changed = false;
  };

  explicit HeldFiles(const OpenOptions& options) : options_(options) {}

  std::size_t add(std::string_view name, const std::optional<std::string>& path, ChecksumOf checksum) {
    const auto identity = identify(path);
    const std::size_t number =
        identity ? by_identity_.try_emplace(*identity, checksums_.size()).first->second : checksums_.size();
    if (!identity) absent_.try_emplace(std::string(name), number);
    by_last_part_.emplace(last_part(name), number);
    checksums_.push_back(std::move(checksum));
    paths_.push_back(path);
    return number;
  }

  Found find(const ImageFinder::TableFile& wanted) const {
    const auto& [file, path] = wanted;
    const std::optional<std::size_t> named = path ? find_same(identify(path)) : find_absent(file.name);
    if (!file.checksum) return {named};
    if (named && checksums_[*named]().value_or(*file.checksum) == file.checksum) return {named};
    for (auto [other, end] = by_last_part_.equal_range(last_part(file.name)); other != end; ++other) {
      if (checksums_[other->second]() == file.checksum && !is_lookalike(other->second, wanted))
        return {other->second};
    }
    return {std::nullopt, named.has_value()};
  }

 private:
  /// A checksum has only some images. Where the file that it was made of is still there, all can be compared.
  bool is_lookalike(std::size_t number, const ImageFinder::TableFile& wanted) const {
    const std::optional<std::string>& held = paths_[number];
    return wanted.path && held && checksum_of(*wanted.path, options_) == wanted.file.checksum &&
           differ(*wanted.path, *held, options_);
  }

  static std::string last_part(std::string_view name) {
    return std::filesystem::path(split_file_name(std::string(name)).file).filename();
  }

  std::optional<std::size_t> find_absent(std::string_view name) const {
    const auto alike = absent_.find(name);
    return alike != absent_.end() ? std::optional(alike->second) : std::nullopt;
  }

  std::optional<std::size_t> find_same(const std::optional<StackIdentity>& identity) const {
    if (!identity) return std::nullopt;
    if (const auto same = by_identity_.find(*identity); same != by_identity_.end()) return same->second;
    // A file's only dataset need not be named.
    const auto other = by_identity_.lower_bound({identity->first, {}});
    if (other == by_identity_.end() || other->first.first != identity->first) return std::nullopt;
    return identity->second.empty() || other->first.second.empty() ? std::optional(other->second)
                                                                   : std::nullopt;
  }

  std::map<StackIdentity, std::size_t> by_identity_;
  std::map<std::string, std::size_t, std::less<>> absent_;
  std::multimap<std::string, std::size_t> by_last_part_;
  std::vector<ChecksumOf> checksums_;
  std::vector<std::optional<std::string>> paths_;
  const OpenOptions& options_;
};

}  // namespace

ImageFinder::ImageFinder(const Reader& stack, const std::string& stack_path,
                         std::span<const TableFile> wanted, const OpenOptions& options)
    : stack_(stack) {
  OpenOptions as_listed = options;
  as_listed.volume = stack.info().shape.nz > 1;
  as_listed.stack = !as_listed.volume;

  HeldFiles given(options);
  HeldFiles listed(as_listed);
  std::map<std::size_t, std::vector<std::size_t>> inputs;  // by their numbers in `given`
  const std::vector<StackPart> parts = parts_of(stack, stack_path);
  for (std::size_t input = 0; input < parts.size(); ++input) {
    const StackPart& part = parts[input];
    const auto path = identify(part.path) ? std::optional(part.path) : std::nullopt;
    inputs[given.add(part.path, path, [&] { return checksum_of(stack, part, options); })].push_back(input);
    if (!part.list) continue;
    const ListedPaths paths = part.list->paths();
    std::vector<std::size_t> numbers;
    for (const std::string_view name : part.list->files()) {
      const auto found = paths.find(name);
      numbers.push_back(listed.add(name, found, [&, found] {
        if (const CutImages* boxes = as_cut(&stack))
          return std::optional(boxes->checksum());  // they name their picks
        return found ? checksum_of(*found, as_listed) : std::nullopt;
      }));
    }
    for (std::int64_t row = 0; row < part.list->size(); ++row) {
      const ListedImage image = part.list->image(row);
      entries_.push_back({{numbers[image.file], std::max(image.number, 0)}, part.first + row});
    }
  }
  std::ranges::stable_sort(entries_, {}, &Entry::image);

  for (const TableFile& file : wanted) {
    const HeldFiles::Found input = given.find(file);
    const HeldFiles::Found member = input.number ? HeldFiles::Found() : listed.find(file);
    FileInStack& holding =
        files_.emplace_back(FileInStack{.listed = member.number, .changed = input.changed || member.changed});
    if (input.number) holding.inputs = inputs[*input.number];
  }
}

std::optional<std::int64_t> ImageFinder::position_in(std::size_t input, std::int64_t number) const {
  const JoinedReader* joined = as_joined(&stack_);
  if (joined == nullptr) return position_of_number(stack_, number);
  const JoinedReader::Part part = joined->part(input);
  const auto position = part.member != nullptr ? part.member->position_of(number) : std::nullopt;
  return position ? std::optional(part.first + *position) : std::nullopt;
}

std::optional<std::int64_t> ImageFinder::take(std::size_t file, std::int64_t number, std::int64_t likely) {
  const auto& [inputs, listed, changed] = files_[file];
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
