#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/lists/listed_paths.hpp"

// How a table says which files its rows are about.

namespace imgcache::detail {

/// What a table's columns file, tiff_rows and checksum say.
struct NamedFile {
  std::string name;
  std::optional<TiffRows> tiff_rows{};
  /// Of the count and of some images, so a file that was moved is known, and one that was replaced is not.
  std::optional<std::int64_t> checksum{};

  auto operator<=>(const NamedFile&) const = default;
};

/// A stack's only file, or one of several.
struct StackPart {
  std::string path;
  std::int64_t first = 0;  ///< the position of its first image
  std::int64_t count = 0;  ///< 0 if it is skipped
  std::optional<TiffRows> tiff_rows;
  std::shared_ptr<const ImageList> list;
};

std::vector<StackPart> parts_of(const Reader& stack, const std::string& path);

/// Of a file that has `count` images, each of which `read(position, pixels)` gives.
std::optional<std::int64_t> checksum_of(Shape shape, std::int64_t count,
                                        const std::function<void(std::int64_t, float*)>& read);
/// `options` are the stack's. Nothing if those images cannot be read.
std::optional<std::int64_t> checksum_of(const Reader& stack, const StackPart& part,
                                        const OpenOptions& options);
/// Of a file that is not open.
std::optional<std::int64_t> checksum_of(const std::string& path, OpenOptions options);
/// Whether any image of two files can be seen to differ. It may read both whole.
bool differ(const std::string& path, const std::string& other_path, OpenOptions options);

/// A stack's files, as the table at `table_path` should name them.
std::vector<NamedFile> name_files(const Reader& stack, const std::string& path, const std::string& table_path,
                                  const OpenOptions& options);

/// A file that a table names, opened.
struct FoundFile {
  std::string path;
  std::shared_ptr<const Reader> reader;
};

/// The first file that the name could mean and that has the checksum. Nothing if none can be opened.
std::optional<FoundFile> find_file(const NamedFile& file, const ListedPaths& paths,
                                   const OpenOptions& options);

/// How the image at this position is read, if it is from a TIFF file or from a list that names any.
std::optional<TiffRows> tiff_rows_at(const Reader& stack, std::int64_t position);

/// Where the image of this number is in its file, if there is one.
std::optional<std::int64_t> position_of_number(const Reader& stack, std::int64_t number);

}  // namespace imgcache::detail
