#pragma once

#include <atomic>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "io/file/file_stamp.hpp"
#include "io/file/input_file.hpp"
#include "io/format.hpp"

namespace imgcache::detail {

/// How the sections of a file are taken.
enum class Sections { guessed, stack, volume };

/// Lists are RELION's and EMAN2's, so a TIFF file that one names is read as they do, with the bottom row
/// first.
enum class Naming { by_user, by_list };

/// The files that a list or a command line names, also through other lists. Each is known once, and only a
/// few are open.
class ListedStacks {
 public:
  static constexpr std::size_t most_open = 64;

  struct Member {
    std::string path;  ///< absolute
    FileState state;
    FileInUse in_use;
    Sections sections = Sections::guessed;
    Naming naming = Naming::by_user;
    std::optional<FileError> failure;  ///< why it could not be opened; then at most its count is known
    FileInfo info;
    PixelType type = PixelType::float32;
    bool mixes_pixel_sizes = false;
    bool optics_vary = true;
    int depth = 0;                         ///< of lists: 0 for a stack, 1 for a list of stacks
    std::vector<std::int64_t> numbers;     ///< of its images, if they have gaps
    std::shared_ptr<const Reader> list;    ///< its reader if it is a list, which is never closed
    std::shared_ptr<const Reader> reader;  ///< null while it is closed
    std::set<std::int64_t> damaged;        ///< positions that failed after it was opened
    std::string damage;                    ///< why the first of them did

    /// Where the image of this number is, if there is one.
    std::optional<std::int64_t> position_of(std::int64_t number) const;
    bool has_changed() const;
    /// Throws if the file was written or replaced since it was first opened.
    void verify() const;
  };

  /// `list` is the outermost one, if the files are named by a list.
  ListedStacks(const OpenOptions& options, std::optional<FileIdentity> list);

  /// Reads a file's header, unless it is known. Only while the lists are being opened.
  Member& add(const std::string& path, Sections sections, Naming naming);

  /// A file that goes into a list, but holds no images.
  void link(const std::string& path) { files_.insert(std::filesystem::absolute(path)); }
  /// Every file that was added, and those that they link to.
  std::vector<std::string> files() const { return {files_.begin(), files_.end()}; }

  bool skips_bad() const { return options_.skip_bad; }
  const std::string& working_folder() const { return options_.working_folder; }
  /// Whether a list included itself, or lists were nested too deeply.
  bool is_refused() const { return refused_; }
  /// Whether to go on. Lists without an end, and a lack of descriptors or memory, are not a stack's damage.
  bool skips(const FileError& failure) const;

  // From any thread:

  /// Opens the file again if need be.
  std::shared_ptr<const Reader> reader(Member& member);
  void mark_damaged(Member& member, std::int64_t position, const std::string& cause);
  std::optional<std::string> damage(const Member& member, std::int64_t position) const;

 private:
  struct Unfinished {
    FileIdentity identity;
    int depth = 0;
  };

  std::shared_ptr<const Reader> open_file(const Member& member, const std::string& path);
  void open(Member& member, const std::string& path);
  [[noreturn]] void refuse(const std::string& path, const std::string& cause);
  void keep_open(Member& member, std::shared_ptr<const Reader> reader);

  OpenOptions options_;
  std::size_t open_limit_;
  std::map<std::tuple<FileIdentity, std::string, Sections, Naming>, Member>
      members_;  ///< by file and dataset
  std::set<std::string> files_;
  std::vector<Unfinished> unfinished_;  ///< the files that are being opened
  bool refused_ = false;
  mutable std::mutex mutex_;
  std::list<Member*> open_;  ///< the latest used first
  std::atomic<bool> any_damaged_ = false;
};

}  // namespace imgcache::detail
