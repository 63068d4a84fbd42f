#include "io/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include "core/interruption.hpp"
#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/links.hpp"
#include "io/hdf5/pixels.hpp"
#include "io/output_format.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

/// As in a shell, a name that starts with a dot is matched only by a dot.
bool matches_part(const std::string& part, const std::string& name) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);  // so that ? matches an accent
  std::string escaped;
  for (const char c : part) escaped.append(c == '[' || c == '\\' ? 1 : 0, '\\') += c;
  const locale_t before = uselocale(utf8);
  const bool matches = fnmatch(escaped.c_str(), name.c_str(), FNM_PERIOD) == 0;
  uselocale(before);
  return matches;
}

bool in_natural_order(const fs::path& a, const fs::path& b) {
  return std::lexicographical_compare(
      a.begin(), a.end(), b.begin(), b.end(),
      [](const fs::path& one, const fs::path& other) { return strverscmp(one.c_str(), other.c_str()) < 0; });
}

/// Folders and files, or groups and datasets.
class NameTree {
 public:
  virtual ~NameTree() = default;

  std::vector<fs::path> match(const fs::path& pattern) {
    std::vector<std::string> parts;
    for (const fs::path& part : pattern.relative_path()) {
      if (!part.empty()) parts.push_back(part);
    }
    walk(pattern.root_path(), parts, false);
    return {found_.begin(), found_.end()};
  }

 private:
  virtual bool exists(const fs::path& path) = 0;
  /// None unless it has members.
  virtual std::vector<std::string> members(const fs::path& path) = 0;
  /// Whether ** goes into it. It follows no links, which may form a ring.
  virtual bool is_plain_branch(const fs::path& path) = 0;
  /// `guessed` if a wildcard matched its own name.
  virtual bool is_leaf(const fs::path& path, bool guessed) = 0;

  void walk(const fs::path& path, std::span<const std::string> parts, bool guessed) {
    Interruption::check();
    if (parts.empty()) {
      if (is_leaf(path, guessed)) found_.insert(path);
      return;
    }
    if (exists(path / parts[0])) return walk(path / parts[0], parts.subspan(1), false);
    if (!has_wildcards(parts[0])) return;
    const bool is_deep = parts[0] == "**";
    if (is_deep && parts.size() > 1) walk(path, parts.subspan(1), true);
    for (const std::string& name : members(path)) {
      if (!matches_part(parts[0], name)) continue;
      if (!is_deep || parts.size() == 1) walk(path / name, parts.subspan(1), true);
      if (is_deep && is_plain_branch(path / name)) walk(path / name, parts, true);
    }
  }

  std::set<fs::path, decltype(&in_natural_order)> found_{in_natural_order};
};

class FileTree final : public NameTree {
  bool exists(const fs::path& path) override {
    const fs::file_status status = fs::symlink_status(path, failure_);
    if (failure_ == std::errc::permission_denied)
      throw FileError(path.parent_path(), "cannot list: " + failure_.message(), failure_);
    return fs::exists(status);
  }

  std::vector<std::string> members(const fs::path& path) override {
    const fs::path folder = path.empty() ? "." : path;
    std::vector<std::string> names;
    if (!fs::is_directory(folder, failure_)) return names;
    for (fs::directory_iterator entry(folder, failure_), end; entry != end; entry.increment(failure_))
      names.push_back(entry->path().filename());
    if (failure_) throw FileError(folder, "cannot list: " + failure_.message(), failure_);
    return names;
  }

  bool is_plain_branch(const fs::path& path) override {
    return fs::is_directory(fs::symlink_status(path, failure_));
  }

  /// A link that leads nowhere counts, so that it is reported.
  bool is_leaf(const fs::path& path, bool /*guessed*/) override { return !fs::is_directory(path, failure_); }

  std::error_code failure_;
};

/// Needs the lock.
class DatasetTree final : public NameTree {
 public:
  explicit DatasetTree(const Hdf5Input& input) : file_(borrow(input)) { is_first_name("/"); }

  /// Whether no other name of this object was asked about before.
  bool is_first_name(const fs::path& path) {
    const Hdf5Object found = object(path);
    return is_broken(found) || first_names_.try_emplace(found.identity(), path).first->second == path;
  }

 private:
  /// What lies behind a broken link matches, so that opening it tells the cause under its whole name.
  Hdf5Object object(const fs::path& path) {
    try {
      return links_.follow(file_, path);
    } catch (const Error&) {
      return {};
    }
  }
  static bool is_broken(const Hdf5Object& found) { return !found.id.is_valid(); }

  bool exists(const fs::path& path) override {
    const Hdf5Object group = object(path.parent_path());
    if (is_broken(group)) return true;
    return group.is_group() && H5Lexists(group.id, path.filename().c_str(), H5P_DEFAULT) > 0;
  }

  std::vector<std::string> members(const fs::path& path) override {
    const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* names) noexcept {
      static_cast<std::vector<std::string>*>(names)->emplace_back(name);
      return herr_t{0};
    };
    std::vector<std::string> names;
    if (const Hdf5Object group = object(path); group.is_group())
      checked(H5Literate(group.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names));
    return names;
  }

  bool is_plain_branch(const fs::path& path) override {
    H5L_info_t link{};
    checked(H5Lget_info(object(path.parent_path()).id, path.filename().c_str(), &link, H5P_DEFAULT));
    if (link.type != H5L_TYPE_HARD || !object(path).is_group()) return false;
    if (std::distance(path.begin(), path.end()) > limits::group_depth)
      throw Error("has groups beyond the limit on their depth, so ** cannot be used");
    return is_first_name(path);
  }

  /// A wildcard passes over the tables, numbers and lists that lie beside images.
  bool is_leaf(const fs::path& path, bool guessed) override {
    const Hdf5Object dataset = object(path);
    if (is_broken(dataset)) return true;
    return dataset.is_dataset() && (!guessed || (holds_numbers(Hdf5Id(H5Dget_type(dataset.id))) &&
                                                 lengths_of(Hdf5Id(H5Dget_space(dataset.id))).size() > 1));
  }

  std::shared_ptr<const Hdf5Input> file_;
  Hdf5Links links_;
  std::map<ObjectIdentity, fs::path> first_names_;
};

/// Without links such as "latest.h5" to another match.
std::vector<fs::path> match_files(const std::string& pattern) {
  std::vector<fs::path> files = FileTree().match(pattern);
  std::error_code ignored;
  const auto is_link = [&](const fs::path& file) { return fs::is_symlink(file, ignored); };
  if (std::ranges::none_of(files, is_link)) return files;
  std::set<fs::path> targets;
  for (const fs::path& file : files) {
    if (!is_link(file)) targets.insert(fs::canonical(file, ignored));
  }
  std::erase_if(files, [&](const fs::path& file) {
    return is_link(file) && fs::exists(file, ignored) && !targets.insert(fs::canonical(file, ignored)).second;
  });
  return files;
}

/// Each once, though NeXus gives most datasets two names.
std::vector<fs::path> match_datasets(const std::string& path, const std::string& pattern) {
  auto file = std::make_unique<InputFile>(path);
  if (!is_hdf5(*file)) {
    if (output_format_of(path) == OutputFormat::hdf5)
      throw FileError(path, "is not an HDF5 file, so it has no datasets");
    return {};
  }
  const Hdf5Input input(std::move(file));
  return with_hdf5(path, [&] {
    DatasetTree tree(input);
    std::vector<fs::path> names;
    for (fs::path& name : tree.match("/" / fs::path(pattern))) {
      if (tree.is_first_name(name)) names.push_back(std::move(name));
    }
    return names;
  });
}

}  // namespace

std::vector<std::string> match_pattern(const std::string& pattern, Unreadable* unreadable) {
  FileName name = split_file_name(pattern);
  if (std::error_code absent; fs::exists(pattern, absent)) return {pattern};
  if (const auto colon = name.file.find(":/"); colon != std::string::npos)
    name = {pattern.substr(0, colon), pattern.substr(colon + 1)};
  const std::string slice = name.dataset.substr(without_slice(name.dataset).size());
  name.dataset = without_slice(name.dataset);

  std::vector<std::string> matches;
  for (const fs::path& file : match_files(name.file)) {
    if (name.dataset.empty()) {
      matches.push_back(file.string() + slice);
      continue;
    }
    try {
      for (const fs::path& dataset : match_datasets(file, name.dataset))
        matches.push_back(file.string() + ':' + dataset.string() + slice);
    } catch (const FileError&) {
      if (unreadable == nullptr) throw;
      unreadable->emplace(matches.emplace_back(file.string() + ':' + name.dataset + slice),
                          std::current_exception());
    }
  }
  return matches;
}

}  // namespace imgcache::detail
