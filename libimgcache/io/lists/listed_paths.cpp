#include "io/lists/listed_paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file/file_name.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

/// An empty `folder` is the working one.
std::optional<std::string> find_in(const fs::path& folder, std::string_view name) {
  std::error_code ignored;
  std::string path = folder / name;
  if (fs::exists(split_file_name(path).file, ignored)) return path;
  // cryoSPARC marks paths in its project so, and exports keep the mark.
  if (!name.starts_with('>')) return std::nullopt;
  path = folder / name.substr(1);
  return fs::exists(path, ignored) ? std::optional(path) : std::nullopt;
}

/// The path from `folder`, in which no link is left, to a file or a dataset. Links on the way stay if they
/// can.
std::string path_from(const fs::path& folder, const std::string& path) {
  std::error_code ignored;
  const std::string file = split_file_name(path).file;
  const fs::path whole = fs::absolute(file, ignored);
  fs::path relative = whole.lexically_normal().lexically_relative(folder);
  if (!fs::equivalent(folder / relative, whole, ignored))
    relative =
        (fs::weakly_canonical(whole.parent_path(), ignored) / whole.filename()).lexically_relative(folder);
  return relative.string() + path.substr(file.size());
}

}  // namespace

bool is_same_file(const std::optional<std::string>& a, const std::optional<std::string>& b) {
  std::error_code ignored;
  return a && b && fs::equivalent(split_file_name(*a).file, split_file_name(*b).file, ignored);
}

ListedPaths::ListedPaths(const std::string& list_path, std::string_view home, bool is_ours)
    : is_ours_(is_ours) {
  std::error_code ignored;
  const fs::path as_named = fs::absolute(split_file_name(list_path).file, ignored);
  const fs::path target = fs::weakly_canonical(as_named, ignored);
  folder_ = target.parent_path();
  if (!home.empty()) home_ = (folder_ / home).lexically_normal();
  // A list that is a link may belong to the project of the link, or to that of its target.
  for (fs::path path : {as_named.lexically_normal(), target}) {
    while (path.has_relative_path()) {
      path = path.parent_path();
      if (std::ranges::find(own_folders_, path) == own_folders_.end()) own_folders_.push_back(path);
    }
  }
  in_working_folder_ = std::ranges::count(own_folders_, fs::current_path(ignored)) > 0;
  is_stream_ =
      list_path.starts_with("/dev/fd/") || list_path == "/dev/stdout" || fs::is_other(list_path, ignored);
}

void ListedPaths::work_in(const std::string& folder) {
  if (folder.empty()) return;
  std::error_code ignored;
  working_folder_ = fs::weakly_canonical(folder, ignored);
  if (fs::equivalent(working_folder_, ".", ignored)) {
    working_folder_.clear();  // so that messages keep the list's own names
  } else {
    in_working_folder_ = std::ranges::count(own_folders_, working_folder_) > 0;
  }
}

std::optional<std::string> ListedPaths::find(std::string_view name) const {
  auto here = find_in(working_folder_, name);
  auto there = home_.empty() ? std::nullopt : find_in(home_, name);
  if (!there && here && in_working_folder_ && !is_ours_) return here;
  if (!there) there = find_from_list(name);
  return !there || is_same_file(here, there) ? here : there;
}

std::optional<std::string> ListedPaths::find_from_list(std::string_view name) const {
  for (const fs::path& folder : own_folders_) {
    if (auto path = find_in(folder, name)) return path;
  }
  return std::nullopt;
}

std::vector<std::string> ListedPaths::find_all(std::string_view name) const {
  std::vector<std::string> paths;
  const auto here = find_in({}, name);
  std::error_code ignored;
  const fs::path working_folder = fs::current_path(ignored);
  const auto look_for = [&](std::string_view end) {
    for (const fs::path& folder : own_folders_) {
      const auto path = find_in(folder, end);
      if (path) paths.push_back(is_same_file(path, here) ? here.value() : path_from(working_folder, *path));
    }
  };
  if (!name.starts_with('/')) look_for(name);
  if (here) paths.push_back(*here);
  const std::string file = split_file_name(std::string(name)).file;
  for (std::size_t slash = 0; name.starts_with('/') && slash != std::string::npos;
       slash = file.find('/', slash + 1))
    look_for(name.substr(slash + 1));
  return paths;
}

std::optional<std::string> ListedPaths::note_hidden(const std::vector<std::string_view>& names) const {
  if (!home_.empty() || is_ours_) return std::nullopt;
  for (const std::string_view name : names) {
    const auto here = find_in(working_folder_, name);
    const auto there = here ? find_from_list(name) : std::nullopt;
    if (!there || is_same_file(here, there)) continue;
    return in_working_folder_
               ? fmt::format("{} is taken from the working folder, as in RELION, although there is also {}",
                             name, *there)
               : fmt::format("{} is taken for {}, although the working folder has one too", name, *there);
  }
  return std::nullopt;
}

std::string ListedPaths::list_name(std::string_view name, const std::string& path) const {
  std::error_code ignored;
  if (name.starts_with('>') && !fs::exists(name, ignored)) name.remove_prefix(1);
  const auto here = find_in({}, name);
  if (is_same_file(here ? here : find_from_list(name), path)) return std::string(name);
  const std::string from_here = path_from(fs::current_path(ignored), path);
  // A working folder that holds neither is no part of their project, which may move without it.
  const bool apart = !in_working_folder_ && !is_stream_ && from_here.starts_with("../");
  return apart ? path_from(folder_, path) : from_here;
}

std::string ListedPaths::table_name(const std::string& path) const {
  return is_stream_ || !find_in({}, path) || is_same_file(find_from_list(path), path)
             ? path
             : path_from(folder_, path);
}

std::optional<std::string> ListedPaths::home_for(const std::vector<std::string>& names,
                                                 bool unwritten) const {
  const auto is_lost = [&](const std::string& name) {
    const auto here = find_in({}, name);
    const auto there = find_from_list(name);
    if (unwritten && !here) return !name.starts_with('/') && (there || !in_working_folder_);
    return here && !is_same_file(here, there);
  };
  if (is_stream_ || std::ranges::none_of(names, is_lost)) return std::nullopt;
  std::error_code ignored;
  return fs::current_path(ignored).lexically_relative(folder_);
}

}  // namespace imgcache::detail
