#include "io/image_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file_name.hpp"
#include "io/lst_list.hpp"
#include "io/star_list.hpp"

namespace imgcache::detail {

namespace fs = std::filesystem;

void ImageList::add_image(std::string_view file, std::int32_t number) {
  if (!images_.empty() && files_[images_.back().file] == file) {
    images_.push_back({images_.back().file, number});
    return;
  }
  const auto [found, is_new] = positions_of_files_.try_emplace(file, std::ssize(files_));
  if (is_new) files_.push_back(file);
  images_.push_back({found->second, number});
}

std::shared_ptr<const ImageList> read_image_list(const InputFile& file) {
  const auto beginning = TextFile::beginning_of(file);
  if (!beginning) return nullptr;
  // A title or a row of CSV may begin with "data_" too, so a table must follow.
  bool in_block = false;
  for (std::string_view rest = *beginning; !rest.empty();) {
    const std::string_view line = trimmed(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(rest.find('\n') + 1);
    if (begins_lst(line)) return std::make_shared<LstList>(file);
    if (line.empty() || line[0] == '#') continue;
    if (in_block && (starts_ignoring_case(line, "loop_") || starts_ignoring_case(line, "_rln")))
      return std::make_shared<StarList>(file);
    in_block = in_block || begins_star_block(line);
  }
  const std::string extension = lower_case_extension(file.path());
  if (extension == ".lst") return std::make_shared<LstList>(file);
  if (extension == ".star") return std::make_shared<StarList>(file);
  return nullptr;
}

ListedPaths::ListedPaths(const std::string& list_path) : folders_(1) {
  std::error_code ignored;
  // A list that is a link may belong to the project of the link, or to that of its target.
  const fs::path as_named = fs::absolute(list_path, ignored);
  for (fs::path path : {as_named.lexically_normal(), fs::weakly_canonical(as_named, ignored)}) {
    while (path.has_relative_path()) {
      path = path.parent_path();
      if (std::ranges::find(folders_, path) == folders_.end()) folders_.push_back(path);
    }
  }
}

std::optional<std::string> ListedPaths::find(std::string_view name) const { return find_from(0, name); }

std::optional<std::string> ListedPaths::note_hidden(const std::vector<std::string_view>& names) const {
  for (const std::string_view name : names) {
    std::error_code ignored;
    const fs::path here = split_file_name(std::string(name)).file;
    if (here.is_absolute() || !fs::exists(here, ignored)) continue;
    const auto other = find_from(1, name);
    if (other && !fs::equivalent(here, split_file_name(*other).file, ignored))
      return fmt::format("{} is taken from the working folder, although there is also {}", name, *other);
  }
  return std::nullopt;
}

std::optional<std::string> ListedPaths::find_from(std::size_t first_folder, std::string_view name) const {
  for (std::size_t folder = first_folder; folder < folders_.size(); ++folder) {
    std::error_code ignored;
    std::string path = folders_[folder] / name;
    if (fs::exists(split_file_name(path).file, ignored)) return path;
  }
  return std::nullopt;
}

}  // namespace imgcache::detail
