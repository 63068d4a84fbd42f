#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Where the files that a list or a table names are, and how a new one should name them.

namespace imgcache::detail {

/// Finds the files that a list names. As in RELION, names hold in the working folder if the list lies within
/// that. Next, and otherwise first, they hold in the list's folder or one above it.
class ListedPaths {
 public:
  /// `home` comes before all others. It is a path from the list's folder. A list that `is_ours` states one
  /// if it needs one, so for it the working folder comes last.
  explicit ListedPaths(const std::string& list_path, std::string_view home = {}, bool is_ours = false);

  /// For find() and note_hidden(), `folder` takes the place of the working one, unless it is empty.
  void work_in(const std::string& folder);

  /// A path that holds in the working folder.
  std::optional<std::string> find(std::string_view name) const;
  /// What is found from the list's folder and those above it, wherever the list is read.
  std::optional<std::string> find_from_list(std::string_view name) const;
  /// Every file that the name could mean, that of find_from_list() first. These include the ends of an
  /// absolute path, which is how a project that has moved holds its files.
  std::vector<std::string> find_all(std::string_view name) const;

  /// A note, if the working folder and the list's have different files of one name.
  std::optional<std::string> note_hidden(const std::vector<std::string_view>& names) const;

  /// How a new list should name the file at `path`, which its input spells `name`. That stays if it finds the
  /// file.
  std::string list_name(std::string_view name, const std::string& path) const;
  /// How a new table should name the file at `path`, so that find_from_list() finds it.
  std::string table_name(const std::string& path) const;
  /// The `home` that a new list needs in order to find these names from anywhere, if it needs one. Files
  /// that are `unwritten` will be where their names say.
  std::optional<std::string> home_for(const std::vector<std::string>& names, bool unwritten) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path home_;
  std::filesystem::path working_folder_;            ///< empty for that of the process
  std::vector<std::filesystem::path> own_folders_;  ///< the list's, and those above it
  bool is_ours_;
  bool in_working_folder_ = false;
  bool is_stream_ = false;  ///< a pipe or a device, so it has no place
};

/// Whether two paths, which may name datasets, lead to one file.
bool is_same_file(const std::optional<std::string>& a, const std::optional<std::string>& b);

}  // namespace imgcache::detail
