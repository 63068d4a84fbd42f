#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "io/file_stamp.hpp"
#include "io/format.hpp"
#include "io/input_file.hpp"

namespace imgcache::detail {

/// The files that a list names, also through other lists. Each is known once, and only a few are open.
class ListedStacks {
 public:
  static constexpr std::size_t most_open = 64;
  static constexpr std::size_t deepest_nesting = 8;

  struct Member {
    std::string path;  ///< absolute
    FileState state;
    InputClaim claim;
    FileInfo info;
    std::vector<std::int64_t> numbers;     ///< of its images, if they have gaps
    std::shared_ptr<const Reader> reader;  ///< null while it is closed; a list is never closed

    /// Where the image of this number is, if there is one.
    std::optional<std::int64_t> position_of(std::int64_t number) const;
    /// Throws if the file was written or replaced since it was first opened.
    void verify() const;
  };

  /// `list` is the outermost one.
  explicit ListedStacks(FileIdentity list) : unfinished_{list} {}

  /// Reads a file's header, unless it is known. Only while the lists are being opened.
  Member& add(const std::string& path);

  /// Opens the file again if need be. From any thread.
  std::shared_ptr<const Reader> reader(Member& member);

 private:
  void keep_open(Member& member, std::shared_ptr<const Reader> reader);

  std::map<std::pair<FileIdentity, std::string>, Member> members_;  ///< by file and dataset
  std::vector<FileIdentity> unfinished_;                            ///< the files that are being opened
  std::mutex mutex_;
  std::list<Member*> open_;  ///< the latest used first
};

}  // namespace imgcache::detail
