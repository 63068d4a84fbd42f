#pragma once

#include <cstdint>
#include <imgcache/core/header.hpp>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/file/text_file.hpp"
#include "io/lists/listed_paths.hpp"
#include "io/lists/views.hpp"

namespace imgcache::detail {

/// What a table says of how a particle was aligned. Any part may be absent.
struct Assignment {
  std::optional<std::int64_t> reference;  ///< from 0
  std::optional<Pose> pose;
  std::optional<double> score;  ///< the higher the better
  std::optional<View> view;     ///< where the direction is known too
  /// A classification gives these two. No list's own are read.
  std::optional<double> probability{};
  std::int64_t group = 1;  ///< RELION's, of particles that share a scale
};

struct ListedImage {
  /// As a number: the list gives none, so the file must hold just one image.
  static constexpr std::int32_t only = -1;

  std::int32_t file = 0;    ///< position in ImageList::files()
  std::int32_t number = 0;  ///< in that file, from 0
};

/// The remark that gives the folder in which a list's names hold, from the list's own.
constexpr std::string_view home_remark = "names hold in";

/// A remark as it stands in a comment, where other programs pass over it.
std::string format_remark(std::string_view key, std::string_view value);

/// What one of our own comments at the top of a list says under this key.
std::optional<std::string_view> find_remark(const TextFile& list, std::string_view key);

/// Finds the files that a list names.
ListedPaths paths_of_list(const TextFile& list);

/// Of a list that was made from a file in another format.
struct Conversion {
  std::string format;     ///< empty if it was not
  std::string companion;  ///< a second file that went into it, if any
  std::vector<std::string> notes{};
};

/// A text file whose rows name images in other files: STAR or LST. It opens none of those.
/// Every member may be called from many threads at once.
class ImageList {
 public:
  virtual ~ImageList() = default;

  /// "star" or "lst".
  virtual const char* format() const = 0;
  /// Whether a row adds to the image's own header, and does not take its place.
  virtual bool inherits_headers() const = 0;
  /// Sets what a row says of its image. A pixel size already in `header` holds where the row has none.
  virtual void describe(std::int64_t row, Header& header) const = 0;
  /// `pixel_size` holds where the row has none.
  virtual Assignment assignment(std::int64_t row, std::optional<double> pixel_size) const = 0;

  /// Whether the image's pixels are to be negated.
  virtual bool is_inverted(std::int64_t /*row*/) const { return false; }
  virtual bool inverts_any() const { return false; }

  const Conversion& conversion() const { return conversion_; }
  const TextFile& text() const { return text_; }
  std::int64_t size() const { return std::ssize(images_); }
  ListedImage image(std::int64_t row) const { return images_[row]; }
  /// The distinct names, as they are written.
  const std::vector<std::string_view>& files() const { return files_; }
  const std::vector<std::string>& notes() const { return notes_; }
  /// Whether the rows themselves state more than one.
  bool mixes_pixel_sizes() const { return mixes_pixel_sizes_; }

  std::optional<std::string_view> remark(std::string_view key) const { return find_remark(text_, key); }
  ListedPaths paths() const { return paths_of_list(text_); }

  std::string describe_place(std::int64_t row) const { return text_.describe_place(place(row)); }
  /// Throws a FileError that names the row's line.
  [[noreturn]] void fail(std::int64_t row, const std::string& cause) const { text_.fail(place(row), cause); }

 protected:
  explicit ImageList(TextFile text, Conversion conversion = {})
      : text_(std::move(text)), conversion_(std::move(conversion)), notes_(conversion_.notes) {}

  virtual const char* place(std::int64_t row) const = 0;
  /// `file` points into the text.
  void add_image(std::string_view file, std::int32_t number);
  void add_note(std::string note) { notes_.push_back(std::move(note)); }
  void mark_mixed_pixel_sizes() { mixes_pixel_sizes_ = true; }

 private:
  TextFile text_;
  Conversion conversion_;
  std::vector<ListedImage> images_;
  std::vector<std::string_view> files_;
  std::unordered_map<std::string_view, std::int32_t> positions_of_files_;
  std::vector<std::string> notes_;
  bool mixes_pixel_sizes_ = false;
};

enum class ListFormat { star, lst };

/// By its beginning, or else by its extension.
std::optional<ListFormat> list_format_of(const InputFile& file);

/// Null if the file is neither STAR nor LST, nor cryoSPARC's.
std::shared_ptr<const ImageList> read_image_list(const InputFile& file);

}  // namespace imgcache::detail
