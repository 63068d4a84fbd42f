// libFuzzer's targets. Any input must give a result or one of the library's errors.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <imgcache/tables/table.hpp>

#include "io/array/slice.hpp"
#include "io/format_list.hpp"
#include "io/lists/joined_reader.hpp"
#include "io/tiff/description.hpp"
#include "tables/csv.hpp"
#include "tables/defect_list.hpp"
#include "tables/list_writer.hpp"
#include "tables/row_positions.hpp"

namespace imgcache::detail {
namespace {

/// The files that the seeds name.
constexpr std::array<std::string_view, 7> known_names = {"a.mrcs",    "b c.mrcs",    "wide.mrcs", "bad.mrcs",
                                                         "inner.lst", "absent.mrcs", "input"};
constexpr std::int64_t most_rows = 8;

/// A temporary folder with those files.
class Folder {
 public:
  Folder() : path_(std::filesystem::temp_directory_path() / "imgcache-fuzz-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw_errno(path_, "cannot make");
    write_stack("a.mrcs", {2, 2});
    write_stack("b c.mrcs", {2, 2});
    write_stack("wide.mrcs", {4, 2});
    write("bad.mrcs", "damaged");
    write("inner.lst", "#LST\n0\ta.mrcs\n1\tb c.mrcs\n");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

  std::string write(std::string_view name, std::string_view bytes) const {
    std::filesystem::remove(path(name));  // a file that is truncated and rewritten gets flushed
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  void write_stack(std::string_view name, Shape shape) const {
    const std::vector<Header> headers(4);
    const std::vector<float> pixels(headers.size() * shape.size(), 1);
    const auto writer = open_writer(path(name));
    writer->append(shape, pixels.data(), headers);
    writer->commit();
  }

  std::string path_;
};

const Folder& folder() {
  static const Folder made;
  return made;
}

void require(bool condition) {
  if (!condition) std::abort();
}

template <class Work>
void allowing_errors(Work work) {
  try {
    work();
  } catch (const Error& error) {
    require(*error.what() != '\0');
  }
}

/// So that no input makes us open another file of the machine.
bool names_only_known_files(std::span<const std::string_view> names) {
  return std::ranges::all_of(names, [](auto name) { return std::ranges::count(known_names, name) > 0; });
}

void read_images(const std::string& path, const OpenOptions& options) {
  const InputFile file(path);
  if (is_hdf5(file) || is_tiff(file)) return;  // other libraries parse those
  if (const auto list = read_image_list(file);
      list && (!names_only_known_files(list->files()) || list->remark(home_remark)))
    return;

  const auto reader = open_reader(path, options);
  const FileInfo& info = reader->info();
  require(info.count > 0 && info.shape.size() > 0);
  require(!info.pixel_size || std::isfinite(*info.pixel_size));
  constexpr std::int64_t most_pixels = 1 << 20;  // which only a compressed file can exceed
  if (info.shape.size() > most_pixels) return;
  const std::int64_t count = std::min(info.count, most_rows);
  std::vector<float> pixels(count * info.shape.size());
  for (const std::int64_t first : {std::int64_t{0}, info.count - count}) {
    reader->read(first, count, pixels.data());
    for (std::int64_t position = first; position < first + count; ++position) reader->header(position).ctf();
  }
  reader->skipped_stacks();
}

void write_lists(const PoseTable& table) {
  const auto reader = open_reader(table.path());
  for (const auto open : {open_lst_writer, open_star_writer}) {
    for (const OldAssignments old : {OldAssignments::kept, OldAssignments::dropped}) {
      OutputFile file(folder().path("output"));
      const bool keeps = old == OldAssignments::kept;
      const auto writer = open(file, {.path = table.path(),
                                      .reader = reader.get(),
                                      .list = reader->list(),
                                      .overrides = {.phase_flipped = keeps},
                                      .poses = keeps,
                                      .classes = keeps,
                                      .scores = keeps,
                                      .old = old});
      for (std::int64_t row = 0; row < std::min(reader->info().count, most_rows); ++row)
        writer->add(row, table.rows()[row].assignment);
      writer->finish();
    }
  }
}

void read_poses(const std::string& path) {
  static const JoinedReader stacks({folder().path("a.mrcs"), folder().path("inner.lst")}, {});
  const PoseTable table(path, 2);  // without a pixel size, it may open the files that it names
  for (const PoseRow& row : table.rows()) {
    const Pose pose = row.assignment.pose.value_or(Pose());
    require(std::isfinite(pose.alpha) && std::isfinite(pose.tx) && std::isfinite(pose.ty));
  }
  std::vector<std::string_view> names;
  for (const NamedFile& file : table.files())
    require(!csv_path_cell(std::string(names.emplace_back(file.name))).empty());
  if (!names_only_known_files(names) || (table.list() && table.list()->remark(home_remark))) return;
  for (const bool by_position : {false, true})
    allowing_errors([&] { find_rows(table, stacks, stacks.name(), {}, by_position); });
  allowing_errors([&] { require(read_table(path).poses().size() >= table.rows().size()); });
  if (table.list()) write_lists(table);
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

int fuzz_images(std::string_view name, std::string_view bytes) {
  const std::string path = folder().write(name, bytes);
  for (const bool volume : {false, true}) allowing_errors([&] { read_images(path, {.volume = volume}); });
  return 0;
}

int fuzz_table(std::string_view bytes) {
  const std::string path = folder().write("input", bytes);
  for (const bool skip_bad : {false, true})
    allowing_errors([&] { read_images(path, {.skip_bad = skip_bad}); });
  allowing_errors([&] { read_poses(path); });
  return 0;
}

void read_ctf(std::string_view text) {
  Header header;
  header.set("ctf", std::string(text));
  const auto ctf = header.ctf();
  if (!ctf) return;
  require(std::isfinite(ctf->defocus_u) && std::isfinite(ctf->defocus_v) && std::isfinite(ctf->phase_shift));
  header.set_ctf(*ctf);
  try {
    eman_attributes(header).ctf();
  } catch (const Error&) {
    std::abort();  // what we write must be read back
  }
}

void take_slice(std::string_view text) {
  const Lengths lengths = {5, 1, 7, 4};
  const std::vector<SliceRange> ranges = apply_slice(fmt::format("[{}]", text), lengths);
  require(ranges.size() == lengths.size());
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto [first, count, step, dropped] = ranges[axis];
    const std::int64_t last = first + (count - 1) * step;
    require(count > 0 && std::min(first, last) >= 0 && std::max(first, last) < lengths[axis]);
  }
}

void read_tiff_description(std::string_view text) {
  constexpr std::int64_t pages = 6;
  for (const Lengths& page : {Lengths{4, 5}, Lengths{3, 4, 5}}) {
    const TiffDescription found = parse_tiff_description(text, pages, page);
    if (found.page_count() != pages) continue;
    require(found.labels.axes.size() == found.lengths.size());
    require(found.pages.empty() || std::ssize(found.pages) == pages);
    require(
        std::ranges::all_of(found.pages, [](std::int64_t number) { return number >= 0 && number < pages; }));
  }
}

}  // namespace

// Each executable takes one of these as LLVMFuzzerTestOneInput. Formats are told by their content, so the
// seeds decide which parser is reached.
extern "C" {

int fuzz_mrc(const std::uint8_t* data, std::size_t size) {
  return fuzz_images("input.mrc", as_text(data, size));
}
int fuzz_spider(const std::uint8_t* data, std::size_t size) {
  return fuzz_images("input.spi", as_text(data, size));
}
int fuzz_star(const std::uint8_t* data, std::size_t size) { return fuzz_table(as_text(data, size)); }
int fuzz_lst(const std::uint8_t* data, std::size_t size) { return fuzz_table(as_text(data, size)); }
int fuzz_cs(const std::uint8_t* data, std::size_t size) { return fuzz_table(as_text(data, size)); }

int fuzz_csv(const std::uint8_t* data, std::size_t size) {
  allowing_errors([&] { read_poses(folder().write("input", as_text(data, size))); });
  return 0;
}

int fuzz_ctf(const std::uint8_t* data, std::size_t size) {
  allowing_errors([&] { read_ctf(as_text(data, size)); });
  return 0;
}

int fuzz_defects(const std::uint8_t* data, std::size_t size) {
  allowing_errors([&] {
    const TextFile text(InputFile(folder().write("input", as_text(data, size))));
    require(read_defect_list(text, {12, 7}).size() == 84);
  });
  return 0;
}

int fuzz_slice(const std::uint8_t* data, std::size_t size) {
  allowing_errors([&] { take_slice(as_text(data, size)); });
  return 0;
}

int fuzz_tiff_description(const std::uint8_t* data, std::size_t size) {
  read_tiff_description(as_text(data, size));
  return 0;
}
}

}  // namespace imgcache::detail
