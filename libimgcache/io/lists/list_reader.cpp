#include <fmt/core.h>

#include <algorithm>

#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/lists/listed_reader.hpp"
#include "io/lists/star_list.hpp"

namespace imgcache::detail {
namespace {

/// A list that counts images within its files takes them for stacks, whatever they look like, unless it says
/// that they are volumes.
Sections sections_of_members(const ImageList& list, const StarList* star) {
  if (star != nullptr && star->numbers(0)[StarField::dimensionality] == 3) return Sections::volume;
  // EMAN calls a whole volume image 0, whereas RELION gives it no number.
  const std::int32_t least_telling = star != nullptr ? 0 : 1;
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
    if (star_ != nullptr && star_->lists_tilts()) {
      throw FileError(path(), "is a RELION tomography set: each row names a stack of tilts, not one image");
    }
    // Such names are of boxes that were cut anew, whatever images that STAR file names itself.
    const auto is_star = [](std::string_view name) {
      return lower_case_extension(std::string(name)) == ".star";
    };
    if (star_ != nullptr && star_->table().column("rlnCoordinateX") &&
        std::ranges::any_of(list_->files(), is_star))
      throw FileError(path(), needs_a_box);
    ListedPaths paths = list_->paths();
    paths.work_in(this->stacks().working_folder());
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
    if (star_ != nullptr) note_unknown_pixel_size(notes);
    const Conversion& conversion = list_->conversion();
    if (!conversion.companion.empty()) this->stacks().link(conversion.companion);
    complete_info(conversion.format.empty() ? list_->format() : conversion.format, std::move(notes));
  }

  PixelType type() const override { return list_->inverts_any() ? PixelType::float32 : ListedReader::type(); }

  void read(std::int64_t first, std::int64_t count, PixelPointer pixels) const override {
    ListedReader::read(first, count, pixels);
    const std::int64_t size = info().shape.size();
    for (std::int64_t row = 0; row < count; ++row) {
      if (!list_->is_inverted(first + row)) continue;
      for (float& pixel : std::span(pixels.floats() + row * size, size)) pixel = -pixel;
    }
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
  void describe(std::int64_t row, Header& header) const override {
    list_->describe(row, header);
    complete_ctf(header, corrections_[file_of(row)]);
  }
  std::string place(std::int64_t row) const override { return list_->describe_place(row); }

  /// Stops after one whose damage is not skipped.
  void add_files(const ListedPaths& paths) {
    const Sections sections = sections_of_members(*list_, star_);
    for (std::int64_t row = 0; row < list_->size(); ++row) {
      if (file_of(row) < files().size()) continue;
      const std::string name(list_->files()[file_of(row)]);
      const auto found = paths.find(name);
      corrections_.push_back(correction_named_by(found.value_or(name)));
      if (found) {
        add_file(open_file(name, *found, sections, Naming::by_list), row);
      } else {
        const char* where =
            name.starts_with('/') ? "" : " from the working folder, the list's folder or any above that";
        const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
        const char* hint = ascii ? "" : " (does the list encode its accents as the file system does?)";
        add_file({.name = name,
                  .damage = FileError(fmt::format("cannot find {}{}{}", excerpt(name), where, hint),
                                      FileError(name, "cannot be found",
                                                std::make_error_code(std::errc::no_such_file_or_directory)))},
                 row);
      }
      if (const auto& damage = files().back().damage; damage && !stacks().skips(*damage)) return;
    }
  }

  void note_unknown_pixel_size(std::vector<std::string>& notes) const {
    if (unreadable(0) || header(0).pixel_size()) return;
    const File& file = files()[0];
    const auto stored = file.member->info.pixel_size;
    if (!stored) return;
    const auto nominal = star_->numbers(0).pixel_size();
    notes.push_back("the pixel size is not known: " +
                    (nominal ? fmt::format("the micrographs' is {:g} angstroms, but {} says {:g}", *nominal,
                                           file.name, *stored)
                             : fmt::format("there is no rlnImagePixelSize, and the 1 in {} is a placeholder",
                                           file.name)));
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
  std::vector<CtfCorrection> corrections_;  ///< that the files' names tell
};

}  // namespace

std::unique_ptr<Reader> open_list_reader(std::shared_ptr<const ImageList> list, const OpenOptions& options,
                                         ListedStacks* outer) {
  // An inner list is owned by the outer one's stacks, so it must not own them.
  auto stacks = outer != nullptr ? std::shared_ptr<ListedStacks>(std::shared_ptr<void>(), outer)
                                 : std::make_shared<ListedStacks>(options, list->text().identity());
  return std::make_unique<ListReader>(std::move(list), std::move(stacks), outer != nullptr);
}

}  // namespace imgcache::detail
