#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tables/named_files.hpp"

namespace imgcache::detail {

/// Finds the images that a table names in a stack, which is one of their files, a list of them too, or
/// several of either. A name means a file if it leads there, and the checksum, if any, agrees. With a
/// checksum, the last part of the path is enough.
class ImageFinder {
 public:
  /// The files that a table names, and where their names lead.
  struct TableFile {
    NamedFile file;
    std::optional<std::string> path;
  };

  ImageFinder(const Reader& stack, const std::string& stack_path, std::span<const TableFile> wanted,
              const OpenOptions& options);

  /// Whether the stack has images of `wanted[file]`, or would have but for damage.
  bool knows(std::size_t file) const { return files_[file].listed || !files_[file].inputs.empty(); }
  /// Whether the name leads to a file of the stack that has other images by now.
  bool has_changed(std::size_t file) const { return files_[file].changed; }
  /// Whether `wanted[file]` is one of several inputs, and gives no rows because it is damaged.
  bool is_skipped(std::size_t file) const;

  /// The position of an image of `wanted[file]`. Where the stack has it several times, they are given out in
  /// turn, unless one is at the position `likely`.
  std::optional<std::int64_t> take(std::size_t file, std::int64_t number, std::int64_t likely = -1);

 private:
  /// How the stack holds a wanted file.
  struct FileInStack {
    std::vector<std::size_t> inputs;    ///< that are this file
    std::optional<std::size_t> listed;  ///< its number in the entries
    bool changed = false;
  };

  struct Entry {
    std::pair<std::size_t, std::int64_t> image;  ///< file and number
    std::int64_t position = 0;
    std::int64_t taken = 0;  ///< in an image's first entry
  };

  std::optional<std::int64_t> position_in(std::size_t input, std::int64_t number) const;

  const Reader& stack_;
  std::vector<FileInStack> files_;  ///< for each wanted file
  std::vector<Entry> entries_;      ///< the rows of the stack's lists, by image
  std::map<std::pair<std::size_t, std::int64_t>, std::size_t> turns_;  ///< of images in a repeated input
};

}  // namespace imgcache::detail
