#include <fmt/core.h>

#include <algorithm>

#include "io/format_list.hpp"
#include "io/listed_reader.hpp"
#include "io/star_list.hpp"

namespace imgcache::detail {
namespace {

/// A list that counts images within its files takes them for stacks, whatever they look like.
Sections sections_of_members(const ImageList& list) {
  // EMAN calls a whole volume image 0, whereas RELION gives it no number.
  const std::int32_t least_telling = std::string_view(list.format()) == "star" ? 0 : 1;
  for (std::int64_t row = 0; row < list.size(); ++row) {
    if (list.image(row).number >= least_telling) return Sections::stack;
  }
  return Sections::guessed;
}

/// The images that a STAR or LST file names, as one stack.
class ListReader final : public ListedReader {
 public:
  ListReader(std::shared_ptr<const ImageList> list, std::shared_ptr<ListedStacks> stacks, bool inner)
      : ListedReader(list->text().path(), std::move(stacks), inner),
        list_(std::move(list)),
        star_(dynamic_cast<const StarList*>(list_.get())) {
    if (list_->size() == 0) throw FileError(path(), "holds no images");
    const ListedPaths paths(path());
    add_files(paths);
    const std::optional<double> box = star_ != nullptr ? star_->box() : std::nullopt;
    check_files(list_->size(), box);
    for (std::int64_t row = 0; row < list_->size(); ++row) check_number(row);

    std::vector<std::string> notes = list_->notes();
    if (const auto note = paths.note_hidden(list_->files())) notes.push_back(*note);
    if (box && box != static_cast<double>(info().shape.nx) && !unreadable(0)) {
      notes.push_back(fmt::format("rlnImageSize is {}, but the images are {}; is the pixel size right?", *box,
                                  to_string(info().shape)));
    }
    complete_info(list_->format(), std::move(notes));
  }

  std::shared_ptr<const ImageList> list() const override { return list_; }
  bool mixes_pixel_sizes() const override {
    return ListedReader::mixes_pixel_sizes() || list_->mixes_pixel_sizes();
  }

 private:
  std::size_t file_of(std::int64_t row) const override { return list_->image(row).file; }

  std::optional<std::int64_t> position_in_file(std::int64_t row) const override {
    const std::int32_t number = list_->image(row).number;
    return number == ListedImage::only ? 0 : files()[file_of(row)].member->position_of(number);
  }

  bool inherits_headers() const override { return list_->inherits_headers(); }
  void describe(std::int64_t row, Header& header) const override { list_->describe(row, header); }
  [[noreturn]] void fail(std::int64_t row, const std::string& cause) const override {
    list_->fail(row, cause);
  }

  /// Stops after one whose damage is not skipped.
  void add_files(const ListedPaths& paths) {
    const Sections sections = sections_of_members(*list_);
    for (std::int64_t row = 0; row < list_->size(); ++row) {
      if (file_of(row) < files().size()) continue;
      const std::string name(list_->files()[file_of(row)]);
      if (const auto found = paths.find(name)) {
        add_file(open_file(name, *found, sections), row);
      } else {
        const char* where =
            name.starts_with('/') ? "" : " from the working folder, the list's folder or any above that";
        const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
        const char* hint = ascii ? "" : " (does the list encode its accents as the file system does?)";
        add_file({.name = name, .damage = fmt::format("cannot find {}{}{}", excerpt(name), where, hint)},
                 row);
      }
      if (const auto& damage = files().back().damage; damage && !stacks().skips(*damage)) return;
    }
  }

  void check_number(std::int64_t row) const {
    const File& file = files()[file_of(row)];
    if (file.damage) return;
    const std::int64_t count = file.member->info.count;
    const std::int64_t number = list_->image(row).number;
    if (number == ListedImage::only) {
      if (count == 1) return;
      fail(row, fmt::format("{0} holds {1} images; say which is meant, as in 1@{0}", file.name, count));
    }
    if (file.member->position_of(number) || stacks().skips_bad()) return;
    const int base = star_ != nullptr ? 1 : 0;
    fail(row, fmt::format("{} has no image {}: it holds {}, numbered from {}{}", file.name, number + base,
                          count, base, file.member->numbers.empty() ? "" : " with gaps"));
  }

  std::shared_ptr<const ImageList> list_;
  const StarList* star_;
};

}  // namespace

std::unique_ptr<Reader> open_list_reader(std::shared_ptr<const ImageList> list, const InputFile& file,
                                         const OpenOptions& options, ListedStacks* outer) {
  // An inner list is owned by the outer one's stacks, so it must not own them.
  auto stacks = outer != nullptr ? std::shared_ptr<ListedStacks>(std::shared_ptr<void>(), outer)
                                 : std::make_shared<ListedStacks>(options, file.identity());
  return std::make_unique<ListReader>(std::move(list), std::move(stacks), outer != nullptr);
}

}  // namespace imgcache::detail
