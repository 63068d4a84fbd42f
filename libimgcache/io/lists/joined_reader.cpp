#include "io/lists/joined_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file/limits.hpp"
#include "io/lists/image_list.hpp"

namespace imgcache::detail {
namespace {

bool has_ctf(const Reader& reader) {
  try {
    return reader.optics(0).ctf().has_value();
  } catch (const Error&) {
    return true;  // what is wrong with it is told when it is needed
  }
}

}  // namespace

JoinedReader::JoinedReader(const std::vector<std::string>& paths, const OpenOptions& options)
    : ListedReader(fmt::format("{} and {} more", paths.at(0), paths.size() - 1),
                   std::make_shared<ListedStacks>(options, std::nullopt), false) {
  std::int64_t rows = 0;
  std::string format;
  std::map<bool, std::string> first_by_ctf;
  for (const std::string& name : paths) {
    add_file(open_file(name, name, options.volume ? Sections::volume : Sections::guessed), rows);
    const File& file = files().back();
    rows += file.member != nullptr ? file.member->info.count : 0;
    if (file.damage && !stacks().skips(*file.damage)) check_files(rows);  // fails, and names its images
    if (!file.damage) {
      const FileInfo& info = file.member->info;
      format = format.empty() || format == info.format ? info.format : "mixed";
      if (const auto reader = stacks().reader(*file.member); !reader->unreadable(0))
        first_by_ctf.try_emplace(has_ctf(*reader), name);
    }
    if (rows > limits::image_count)
      fail(rows, fmt::format("hold more than {} images, which is the limit", limits::image_count));
  }
  if (rows == 0) fail(0, fmt::format("no image can be read: {}", files()[0].damage.value().what()));

  std::vector<std::string> notes;
  if (first_by_ctf.size() > 1) {
    notes.push_back(
        fmt::format("{} has CTF parameters, but {} has none", first_by_ctf[true], first_by_ctf[false]));
  }
  check_files(rows);
  refuse_companions();
  complete_info(format, std::move(notes), joined_axes());
}

/// Their particles would count twice.
void JoinedReader::refuse_companions() const {
  for (const File& file : files()) {
    if (file.damage || !file.member->list) continue;
    const std::string& companion = file.member->list->list()->conversion().companion;
    const auto is_it = [&](const File& other) { return is_same_file(companion, other.name); };
    if (companion.empty() || std::ranges::none_of(files(), is_it)) continue;
    throw FileError(file.name,
                    fmt::format("is read together with {} in any case, so name only one of them", companion));
  }
}

/// Series go on from file to file. Anything else, such as channels, is repeated for each.
std::vector<Axis> JoinedReader::joined_axes() const {
  if (files()[0].damage || files()[0].member->info.axes.empty()) return {};
  std::vector<Axis> axes = files()[0].member->info.axes;
  const bool goes_on = axes[0].name == 't' || axes[0].name == 'n';
  std::int64_t length = 0;
  for (const File& file : files()) {
    std::vector<Axis> own = file.damage ? std::vector<Axis>() : file.member->info.axes;
    if (own.empty() || own[0].name != axes[0].name) return {};
    length += goes_on ? std::exchange(own[0], axes[0]).length : 1;
    if (own != axes) return {};
  }
  if (!goes_on && std::ranges::count(axes, 'n', &Axis::name) > 0) return {};
  if (!goes_on) axes.emplace(axes.begin());
  axes[0] = {axes[0].name, length};
  return axes;
}

JoinedReader::Part JoinedReader::part(std::size_t number) const {
  const File& file = files()[number];
  const ListedStacks::Member* member = file.member;
  if (member == nullptr || member->info.count == 0) return {file.name, file.first_row};
  return {file.name, file.first_row, member,
          member->list && member->sections != Sections::volume ? member->list->list() : nullptr};
}

JoinedReader::Origin JoinedReader::origin(std::int64_t position) const {
  const std::size_t part = file_of(position);
  const File& file = files()[part];
  position -= file.first_row;
  return {part, file.member->numbers.empty() ? position : file.member->numbers[position]};
}

bool JoinedReader::optics_vary() const {
  return mixes_pixel_sizes() || std::ranges::any_of(files(), [](const File& file) {
           return !file.damage && file.member->optics_vary;
         });
}

/// A file without rows starts where the next one does, so it is never found.
std::size_t JoinedReader::file_of(std::int64_t row) const {
  return std::ranges::upper_bound(files(), row, {}, &File::first_row) - files().begin() - 1;
}

std::optional<std::int64_t> JoinedReader::position_in_file(std::int64_t row) const {
  return row - files()[file_of(row)].first_row;
}

}  // namespace imgcache::detail
