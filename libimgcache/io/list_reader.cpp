#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "io/format_list.hpp"
#include "io/listed_stacks.hpp"
#include "io/star_list.hpp"

namespace imgcache::detail {
namespace {

/// The images that a STAR or LST file names, as one stack.
class ListReader final : public Reader {
 public:
  ListReader(std::shared_ptr<const ImageList> list, std::shared_ptr<ListedStacks> stacks)
      : list_(std::move(list)), stacks_(std::move(stacks)) {
    if (list_->size() == 0) throw FileError(path(), "holds no images");
    const ListedPaths paths(path());
    for (std::int64_t row = 0; row < list_->size(); ++row) {
      const bool is_new = list_->image(row).file == std::ssize(members_);
      if (is_new) add_file(row, paths);
      check_number(row);
      if (is_new && !files_mix_ && member_of(row).info.pixel_size != members_[0]->info.pixel_size)
        files_mix_ = optics(row).pixel_size() != optics(0).pixel_size();
    }
    const FileInfo& first = members_[0]->info;
    info_ = {list_->format(), first.pixel_type,       list_->size(),
             first.shape,     header(0).pixel_size(), list_->notes()};
    if (const auto note = paths.note_hidden(list_->files())) info_.notes.push_back(*note);
    gather_notes();
  }

  const FileInfo& info() const override { return info_; }
  std::shared_ptr<const ImageList> list() const override { return list_; }
  bool mixes_pixel_sizes() const override { return files_mix_ || list_->mixes_pixel_sizes(); }

  Header header(std::int64_t position) const override { return describe(position, &Reader::header); }
  Header optics(std::int64_t position) const override { return describe(position, &Reader::optics); }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    // File by file, so that a shuffled list opens each just once.
    std::vector<std::int64_t> rows(count);
    std::iota(rows.begin(), rows.end(), first);
    std::ranges::stable_sort(rows, {}, [&](std::int64_t row) { return list_->image(row).file; });
    for (auto next = rows.begin(); next != rows.end();) {
      const std::int32_t file = list_->image(*next).file;
      const auto end =
          std::find_if(next, rows.end(), [&](auto row) { return list_->image(row).file != file; });
      use(*members_[file], [&](const Reader& reader) {
        while (next != end) {
          const std::int64_t start = position_in_file(*next);
          std::int64_t run = 1;
          while (next + run != end && next[run] == *next + run && position_in_file(next[run]) == start + run)
            ++run;
          reader.read(start, run, pixels + (*next - first) * info_.shape.size());
          next += run;
        }
      });
    }
  }

 private:
  const std::string& path() const { return list_->text().path(); }
  ListedStacks::Member& member_of(std::int64_t row) const { return *members_[list_->image(row).file]; }
  std::string_view name_of(std::int64_t row) const { return list_->files()[list_->image(row).file]; }

  std::int64_t position_in_file(std::int64_t row) const {
    return member_of(row).position_of(list_->image(row).number).value_or(0);
  }

  Header describe(std::int64_t row, Header (Reader::*inherited)(std::int64_t) const) const {
    ListedStacks::Member& member = member_of(row);
    Header header;
    if (list_->inherits_headers()) {
      use(member, [&](const Reader& reader) { header = (reader.*inherited)(position_in_file(row)); });
    } else {
      header = common_header(member.info);
    }
    list_->describe(row, header);
    return header;
  }

  template <class Work>
  void use(ListedStacks::Member& member, Work work) const {
    try {
      try {
        work(*stacks_->reader(member));
      } catch (const FileError&) {
        member.verify();  // a change is the better explanation
        throw;
      }
      member.verify();
    } catch (const FileError& error) {
      throw FileError(path(), error.what());
    }
  }

  void add_file(std::int64_t row, const ListedPaths& paths) {
    const auto found = paths.find(name_of(row));
    if (!found) {
      list_->fail(row, fmt::format("cannot find {}{}", excerpt(name_of(row)),
                                   name_of(row).starts_with('/')
                                       ? ""
                                       : " from the working folder, this file's folder or any above that"));
    }
    try {
      members_.push_back(&stacks_->add(*found));
    } catch (const FileError& error) {
      list_->fail(row, error.what());
    }
    if (members_.back()->info.shape != members_[0]->info.shape) {
      list_->fail(row, fmt::format("images differ in shape: those of {} are {}, but those of {} are {}",
                                   name_of(row), to_string(members_.back()->info.shape), name_of(0),
                                   to_string(members_[0]->info.shape)));
    }
  }

  void check_number(std::int64_t row) const {
    const ListedStacks::Member& member = member_of(row);
    const std::int64_t number = list_->image(row).number;
    if (number == ListedImage::only) {
      if (member.info.count == 1) return;
      list_->fail(row, fmt::format("{0} holds {1} images; say which is meant, as in 1@{0}", name_of(row),
                                   member.info.count));
    }
    if (member.position_of(number)) return;
    const bool from_one = dynamic_cast<const StarList*>(list_.get()) != nullptr;
    list_->fail(row, fmt::format("{} has no image {}: it holds {}, numbered from {:d}{}", name_of(row),
                                 number + (from_one ? 1 : 0), member.info.count, from_one,
                                 member.numbers.empty() ? "" : " with gaps"));
  }

  /// Of the stacks' notes, a few that differ.
  void gather_notes() {
    constexpr std::size_t most_told = 4;
    std::set<std::string> told;
    for (std::size_t file = 0; file < members_.size(); ++file) {
      if (members_[file]->info.pixel_type != members_[0]->info.pixel_type) info_.pixel_type = "mixed";
      for (const std::string& note : members_[file]->info.notes) {
        if (told.size() == most_told || !told.insert(note).second) continue;
        info_.notes.push_back(fmt::format("{}: {}", list_->files()[file], note));
      }
    }
    const auto* star = dynamic_cast<const StarList*>(list_.get());
    if (star != nullptr && star->box() && star->box() != static_cast<double>(info_.shape.nx)) {
      info_.notes.push_back(fmt::format("rlnImageSize is {}, but the images are {}; is the pixel size right?",
                                        *star->box(), to_string(info_.shape)));
    }
  }

  std::shared_ptr<const ImageList> list_;
  std::shared_ptr<ListedStacks> stacks_;
  std::vector<ListedStacks::Member*> members_;  ///< one for each of the list's files
  FileInfo info_;
  bool files_mix_ = false;  ///< their headers give the images different pixel sizes
};

}  // namespace

std::unique_ptr<Reader> open_list_reader(std::shared_ptr<const ImageList> list, const InputFile& file,
                                         ListedStacks* outer) {
  // An inner list is owned by the outer one's stacks, so it must not own them.
  auto stacks = outer != nullptr ? std::shared_ptr<ListedStacks>(std::shared_ptr<void>(), outer)
                                 : std::make_shared<ListedStacks>(file.identity());
  return std::make_unique<ListReader>(std::move(list), std::move(stacks));
}

}  // namespace imgcache::detail
