#include "io/lists/listed_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "io/format_list.hpp"
#include "io/skipping.hpp"

namespace imgcache::detail {

ListedReader::ListedReader(std::string path, std::shared_ptr<ListedStacks> stacks, bool inner)
    : path_(std::move(path)), stacks_(std::move(stacks)), inner_(inner) {}

ListedReader::File ListedReader::open_file(std::string name, const std::string& path, Sections sections,
                                           Naming naming) const {
  File file{std::move(name)};
  try {
    file.member = &stacks_->add(path, sections, naming);
    file.damage = file.member->failure;
    if (!file.damage && file.member->info.count == 0) file.damage = FileError(path, "holds no images");
  } catch (const FileError& error) {
    file.damage = error;
  }
  return file;
}

void ListedReader::add_file(File file, std::int64_t first_row) {
  file.first_row = first_row;
  files_.push_back(std::move(file));
}

void ListedReader::check_files(std::int64_t rows, std::optional<double> stated_nx) {
  info_.count = rows;
  for (std::size_t number = 0; number < files_.size(); ++number) {
    const File& file = files_[number];
    if (file.damage && !stacks_->skips(*file.damage))
      throw FileError(path_ + ": " + place(file.first_row) + with_images(file.damage->what(), number),
                      *file.damage);
  }
  if (stacks_->skips_bad()) return skip_other_shapes(stated_nx);

  info_.shape = files_[0].member->info.shape;
  for (std::size_t number = 0; number < files_.size(); ++number) {
    const File& file = files_[number];
    if (file.member->info.shape == info_.shape) continue;
    fail(file.first_row,
         with_images(
             fmt::format("images differ in shape: those of {} are {}, but those of {} are {}", file.name,
                         to_string(file.member->info.shape), files_[0].name, to_string(info_.shape)),
             number));
  }
}

void ListedReader::skip_other_shapes(std::optional<double> stated_nx) {
  std::vector<std::int64_t> readable(files_.size());
  for (std::int64_t row = 0; row < info_.count; ++row) readable[file_of(row)] += unreadable(row) ? 0 : 1;

  struct Candidate {
    const File* first;
    std::int64_t rows;
  };
  const auto shape_of = [](const Candidate& candidate) { return candidate.first->member->info.shape; };
  std::vector<Candidate> shapes;
  for (std::size_t number = 0; number < files_.size(); ++number) {
    if (readable[number] == 0) continue;
    auto same = std::ranges::find(shapes, files_[number].member->info.shape, shape_of);
    if (same == shapes.end()) same = shapes.insert(same, {&files_[number], 0});
    same->rows += readable[number];
  }
  if (shapes.empty()) {
    info_.shape = {1};  // never used, as no row is read
    return;
  }
  const Candidate best = *std::ranges::max_element(shapes, {}, [&](const Candidate& candidate) {
    return std::pair(stated_nx == static_cast<double>(shape_of(candidate).nx), candidate.rows);
  });
  info_.shape = shape_of(best);
  for (std::size_t number = 0; number < files_.size(); ++number) {
    File& file = files_[number];
    if (readable[number] == 0 || file.member->info.shape == info_.shape) continue;
    file.damage = FileError(
        file.name, fmt::format("its images are {}, but those of {} are {}",
                               to_string(file.member->info.shape), best.first->name, to_string(info_.shape)));
  }
}

void ListedReader::complete_info(std::string format, std::vector<std::string> notes, std::vector<Axis> axes) {
  info_.axes = std::move(axes);
  info_.format = std::move(format);
  info_.notes = std::move(notes);
  assume_missing_pixel_sizes();
  if (stacks_->skips_bad()) choose_stand_in();
  info_.pixel_size = header(0).pixel_size();

  const File* first = nullptr;
  for (const File& file : files_) {
    if (file.damage) continue;
    if (first == nullptr) first = &file;
    const FileInfo& info = file.member->info;
    info_.pixel_type = first == &file || info.pixel_type == info_.pixel_type ? info.pixel_type : "mixed";
    if (!info_.tiff_rows) info_.tiff_rows = info.tiff_rows;
    files_mix_ = files_mix_ || (inherits_headers() && file.member->mixes_pixel_sizes) ||
                 (info.pixel_size != first->member->info.pixel_size &&
                  optics(file.first_row).pixel_size() != info_.pixel_size);
  }
  gather_notes();
}

void ListedReader::assume_missing_pixel_sizes() {
  const auto first_that = [&](bool has_size) {
    return std::ranges::find_if(files_, [&](const File& file) {
      return !file.damage && file.member->info.pixel_size.has_value() == has_size;
    });
  };
  const auto with = first_that(true);
  const auto without = first_that(false);
  if (with == files_.end() || without == files_.end()) return;
  if (const Header lacking = optics(without->first_row); lacking.pixel_size() || lacking.contains(ctf_key))
    return;
  const auto size = optics(with->first_row).pixel_size();
  if (!size) return;
  assumed_pixel_size_ = size;
  info_.notes.push_back(fmt::format("{} has no pixel size, so that of {} is taken, {:g} angstroms",
                                    without->name, with->name, *size));
}

void ListedReader::choose_stand_in() {
  for (std::int64_t row = 0; row < info_.count; ++row) {
    if (unreadable(row)) continue;
    Header sound = optics(row);
    if (unreadable(row)) continue;
    if (header(row).contains(bottom_up_key)) sound.set(bottom_up_key, true);
    for (const auto& [key, value] : sound) {
      if (key.starts_with("apix_") || key.starts_with(ctf_key) || key == bottom_up_key)
        stand_in_.set(key, value);
    }
    return;
  }
  if (!inner_) throw FileError(path_, "no image can be read: " + damage(0).value_or(""));
}

/// Of the stacks' notes, a few that differ.
void ListedReader::gather_notes() {
  constexpr std::size_t most_told = 4;
  std::set<std::string> told;
  for (const File& file : files_) {
    if (file.damage) continue;
    for (const std::string& note : file.member->info.notes) {
      if (told.size() == most_told || !told.insert(note).second) continue;
      info_.notes.push_back(fmt::format("{}: {}", file.name, note));
    }
  }
}

template <class Work>
std::optional<std::string> ListedReader::attempt(std::int64_t row, Work work) const {
  ListedStacks::Member& member = *files_[file_of(row)].member;
  try {
    try {
      work(*stacks_->reader(member));
    } catch (const FileError&) {
      member.verify();  // a change is the better explanation
      throw;
    }
    member.verify();
    return std::nullopt;
  } catch (const FileError& error) {
    // A change puts earlier results in doubt, and an inner list has skipped all that may be skipped.
    if (member.has_changed()) throw FileError(path_ + ": " + error.what(), error);
    if (!member.list && stacks_->skips(error)) return error.what();
    throw FileError(path_ + ": " + with_images(error.what(), file_of(row)), error);
  }
}

Header ListedReader::header_of(std::int64_t row, HeaderOf inherited) const {
  Header header;
  if (unreadable(row)) {
    header = stand_in_;
  } else if (ListedStacks::Member& member = *files_[file_of(row)].member; !inherits_headers()) {
    header = common_header(member.info);
  } else {
    const std::int64_t position = position_in_file(row).value_or(0);
    const auto failure = attempt(row, [&](const Reader& reader) { header = (reader.*inherited)(position); });
    if (failure) stacks_->mark_damaged(member, position, *failure);
    if (unreadable(row)) header = stand_in_;
  }
  describe(row, header);
  // A CTF must not be computed from a guess.
  if (assumed_pixel_size_ && !header.pixel_size() && !header.contains(ctf_key))
    header.set_pixel_size(*assumed_pixel_size_);
  return header;
}

PixelType ListedReader::type() const {
  std::optional<PixelType> type;
  for (const File& file : files_) {
    if (!file.damage)
      type = type.value_or(file.member->type) == file.member->type ? file.member->type : PixelType::float32;
  }
  return type.value_or(PixelType::float32);
}

void ListedReader::read(std::int64_t first, std::int64_t count, PixelPointer pixels) const {
  // File by file, so that a shuffled list opens each just once.
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  std::erase_if(rows, [&](std::int64_t row) { return unreadable(row); });
  std::ranges::stable_sort(rows, {}, [&](std::int64_t row) { return file_of(row); });
  for (auto next = rows.begin(); next != rows.end();) {
    const std::size_t file = file_of(*next);
    const auto end = std::find_if(next, rows.end(), [&](std::int64_t row) { return file_of(row) != file; });
    read_file({next, end}, first, pixels);
    next = end;
  }
  const std::int64_t size = info_.shape.size();
  for (std::int64_t row = first; row < first + count; ++row) {
    if (unreadable(row))
      std::fill_n(pixels.floats() + (row - first) * size, size, std::numeric_limits<float>::quiet_NaN());
  }
}

void ListedReader::read_file(std::span<const std::int64_t> rows, std::int64_t first,
                             PixelPointer pixels) const {
  const auto read_runs = [&](std::span<const std::int64_t> some) {
    return attempt(some[0], [&](const Reader& reader) {
      for (std::int64_t run = 0; !some.empty(); some = some.subspan(run)) {
        const std::int64_t start = position_in_file(some[0]).value_or(0);
        run = 1;
        while (run < std::ssize(some) && some[run] == some[0] + run &&
               position_in_file(some[run]) == start + run)
          ++run;
        reader.read(start, run, pixels + (some[0] - first) * info_.shape.size());
      }
    });
  };
  if (!read_runs(rows)) return;
  // One by one, so that which images are lost does not depend on which were read together.
  for (const std::int64_t& row : rows) {
    if (const auto failure = read_runs({&row, 1}))
      stacks_->mark_damaged(*files_[file_of(row)].member, position_in_file(row).value_or(0), *failure);
  }
}

std::optional<std::string> ListedReader::damage(std::int64_t row) const {
  if (!stacks_->skips_bad()) return std::nullopt;
  const File& file = files_[file_of(row)];
  if (file.damage) return file.damage->what();
  if (const auto position = position_in_file(row)) return stacks_->damage(*file.member, *position);
  return fmt::format("{}: lacks images that {} names; it holds {}", file.name, path_,
                     file.member->info.count);
}

std::vector<std::string> ListedReader::skipped_stacks() const {
  if (!stacks_->skips_bad()) return {};
  std::map<std::string, ImageRanges> images;
  for (std::int64_t row = 0; row < info_.count; ++row) {
    if (const auto cause = damage(row)) images[*cause].add(row);
  }
  for (const File& file : files_) {
    if (file.damage) images.try_emplace(file.damage->what());
  }
  std::vector<std::string> lines;
  lines.reserve(images.size());
  for (const auto& [cause, rows] : images) lines.push_back(describe_skipped(cause, rows, whole_name()));
  return lines;
}

std::string ListedReader::with_images(const std::string& cause, std::size_t file) const {
  if (inner_ || stacks_->is_refused()) return cause;
  ImageRanges rows;
  for (std::int64_t row = 0; row < info_.count; ++row) {
    if (file_of(row) == file) rows.add(row);
  }
  if (rows.empty()) return cause;
  return fmt::format("{}; {} gives {}", cause, files_[file].name, rows.text());
}

}  // namespace imgcache::detail
