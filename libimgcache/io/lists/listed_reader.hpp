#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/lists/listed_stacks.hpp"

namespace imgcache::detail {

/// A stack whose images, its rows, lie in other files. It is what lists and joined inputs share: reading
/// file by file, and naming or skipping those that are damaged.
class ListedReader : public Reader {
 public:
  const FileInfo& info() const final { return info_; }
  PixelType type() const override;
  void read(std::int64_t first, std::int64_t count, PixelPointer pixels) const override;
  Header header(std::int64_t row) const final { return header_of(row, &Reader::header); }
  Header optics(std::int64_t row) const final { return header_of(row, &Reader::optics); }
  bool mixes_pixel_sizes() const override { return files_mix_; }
  std::vector<std::string> linked_files() const final { return stacks_->files(); }
  std::optional<std::string> damage(std::int64_t row) const final;
  std::vector<std::string> skipped_stacks() const final;

 protected:
  struct File {
    std::string name;  ///< as it was given
    std::int64_t first_row = 0;
    ListedStacks::Member* member = nullptr;
    std::optional<FileError> damage;  ///< if all of it is skipped
  };

  /// An `inner` one is named by another, which tells of its damage.
  ListedReader(std::string path, std::shared_ptr<ListedStacks> stacks, bool inner);

  /// Its position in files().
  virtual std::size_t file_of(std::int64_t row) const = 0;
  /// Nothing if the file has no such image.
  virtual std::optional<std::int64_t> position_in_file(std::int64_t row) const = 0;
  /// Whether a row has its image's header, and not just its file's pixel size.
  virtual bool inherits_headers() const { return true; }
  /// Adds what the row itself says.
  virtual void describe(std::int64_t /*row*/, Header& /*header*/) const {}
  /// What the rows are numbered in, for messages.
  virtual std::string whole_name() const { return path_; }
  /// Where a message about this row says that it is.
  virtual std::string place(std::int64_t /*row*/) const { return ""; }

  [[noreturn]] void fail(std::int64_t row, const std::string& cause) const {
    throw FileError(path_, place(row) + cause);
  }

  const std::string& path() const { return path_; }
  const std::vector<File>& files() const { return files_; }
  ListedStacks& stacks() const { return *stacks_; }

  // A constructor opens and adds the files, and then calls the rest in their order.

  /// What goes wrong becomes the file's damage.
  File open_file(std::string name, const std::string& path, Sections sections,
                 Naming naming = Naming::by_user) const;
  void add_file(File file, std::int64_t first_row);
  /// Fails for the first file that is damaged or of another shape, unless those are skipped. Then the shape
  /// is that of most rows, among those `stated_nx` wide if there are any.
  void check_files(std::int64_t rows, std::optional<double> stated_nx = std::nullopt);
  void complete_info(std::string format, std::vector<std::string> notes, std::vector<Axis> axes = {});

 private:
  using HeaderOf = Header (Reader::*)(std::int64_t) const;

  void skip_other_shapes(std::optional<double> stated_nx);
  void choose_stand_in();
  void assume_missing_pixel_sizes();
  void gather_notes();

  Header header_of(std::int64_t row, HeaderOf inherited) const;
  void read_file(std::span<const std::int64_t> rows, std::int64_t first, PixelPointer pixels) const;
  /// Returns the failure of `work` if it is to be skipped, and throws it otherwise.
  template <class Work>
  std::optional<std::string> attempt(std::int64_t row, Work work) const;
  /// The cause, and which images that file gives.
  std::string with_images(const std::string& cause, std::size_t file) const;

  std::string path_;
  std::shared_ptr<ListedStacks> stacks_;
  bool inner_;
  std::vector<File> files_;
  FileInfo info_;
  std::optional<double> assumed_pixel_size_;  ///< for images that have none, where others have
  Header stand_in_;         ///< for unreadable images, so that they do not differ from the others
  bool files_mix_ = false;  ///< their headers give the images different pixel sizes
};

}  // namespace imgcache::detail
