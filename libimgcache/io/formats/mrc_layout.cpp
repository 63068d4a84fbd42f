#include "io/formats/mrc_layout.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstddef>

#include "core/header_keys.hpp"
#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/formats/mrc_header.hpp"

namespace imgcache::detail {
namespace {

using Kind = NumberType::Kind;

constexpr int byte_mode = 0;
constexpr int four_bit_mode = 101;
constexpr const char* unknown_content = "is not an MRC, HDF5, SPIDER, TIFF, STAR, .cs or LST file";

std::optional<NumberType> type_of_mode(int mode) {
  switch (mode) {
    case byte_mode:
      return NumberType{Kind::signed_integer, 1};
    case 1:
      return NumberType{Kind::signed_integer, 2};
    case 2:
      return NumberType{Kind::floating, 4};
    case 6:
      return NumberType{Kind::unsigned_integer, 2};
    case 12:
      return NumberType{Kind::floating, 2};
    case four_bit_mode:
      return NumberType{Kind::unsigned_integer, 1};
    default:
      return std::nullopt;
  }
}

/// The header as read in one byte order.
struct Reading {
  MrcHeader header;
  bool swapped = false;
  MissingEnd end;

  Reading(const MrcHeader& stored, bool swap) : header(stored), swapped(swap) {
    const auto words = std::as_writable_bytes(std::span(&header, 1)).first(offsetof(MrcHeader, map));
    for (auto word = words.begin(); swap && word != words.end(); word += 4) std::reverse(word, word + 4);
  }

  bool plausible() const {
    return type_of_mode(header.mode) && std::ranges::min(header.n) > 0 && header.nsymbt >= 0;
  }
  std::int64_t data_offset() const { return std::int64_t{sizeof(MrcHeader)} + header.nsymbt; }
  std::int64_t row_bytes() const {
    const std::int64_t columns = header.n[0];
    return header.mode == four_bit_mode ? (columns + 1) / 2 : columns * type_of_mode(header.mode)->bytes;
  }
  /// A double, because a damaged header can overflow 64 bits.
  double file_bytes() const {
    return static_cast<double>(data_offset()) + static_cast<double>(row_bytes()) * header.n[1] * header.n[2];
  }
};

/// For a file that fits neither reading: with `skip_bad`, the start of a truncated one, and otherwise an
/// error.
Reading salvage(const InputFile& file, const std::array<Reading, 2>& readings, bool skip_bad) {
  const MrcHeader& likelier = readings[0].header;
  const bool tagged = likelier.map == MrcHeader::map_tag;
  for (Reading reading : readings) {
    constexpr int longest_likely_side = 1 << 15;
    const auto& n = reading.header.n;
    if (!reading.plausible() || (!tagged && std::max(n[0], n[1]) > longest_likely_side)) continue;
    const std::string header = fmt::format("MRC header ({}x{}x{})", n[0], n[1], n[2]);
    const TruncatedStack error(file.path(), file.truncation(header, reading.file_bytes()), n[2]);
    if (!skip_bad || reading.header.nsymbt > limits::header_bytes) throw TruncatedStack(error);
    reading.end = MissingEnd(error, file, static_cast<double>(reading.data_offset()),
                             static_cast<double>(reading.row_bytes()) * n[1]);
    return reading;
  }
  if (!tagged) throw FileError(file.path(), unknown_content);
  if (!type_of_mode(likelier.mode)) {
    throw FileError(file.path(),
                    fmt::format("MRC mode {} is not supported; 0, 1, 2, 6, 12 and 101 are", likelier.mode));
  }
  throw FileError(file.path(),
                  fmt::format("has an invalid MRC header: {}x{}x{} pixels after {} extended bytes",
                              likelier.n[0], likelier.n[1], likelier.n[2], likelier.nsymbt));
}

/// The machine stamp may be absent or wrong, so it only says which byte order to try first.
Reading read_header(const InputFile& file, bool skip_bad) {
  MrcHeader stored{};
  if (!file.holds(sizeof stored)) {
    throw FileError(file.path(),
                    fmt::format("is truncated or {}: it has only {} bytes", unknown_content, file.size()));
  }
  file.read_at(0, std::as_writable_bytes(std::span(&stored, 1)));
  const bool swapped =
      (stored.machst[0] == MrcHeader::big_endian_stamp) != (std::endian::native == std::endian::big);
  const std::array readings = {Reading(stored, swapped), Reading(stored, !swapped)};
  for (const Reading& reading : readings) {
    if (!reading.plausible() || !file.holds(reading.file_bytes())) continue;
    if (reading.header.nsymbt <= limits::header_bytes) return reading;
    throw FileError(file.path(),
                    fmt::format("has an extended header of more than {} bytes, which is the limit",
                                limits::header_bytes));
  }
  return salvage(file, readings, skip_bad);
}

bool is_ours(const MrcHeader& header) {
  return std::string_view(header.labels.data(), header.labels.size()).starts_with(MrcHeader::own_label);
}

/// The likelier of two readings.
struct Guess {
  bool yes;
  const char* reason;  ///< null if there is no doubt
};

Guess are_bytes_signed(const MrcHeader& header) {
  if (header.imod_stamp == MrcHeader::imod_mark) return {(header.imod_flags & 1) != 0, "IMOD's flag says so"};
  const bool has_range = header.dmin <= header.dmax;
  if (has_range && header.dmin < 0) return {true, "the header's minimum is negative"};
  if (has_range && header.dmax > INT8_MAX) return {false, "the header's maximum is above 127"};
  if (header.nversion / 10 == MrcHeader::version_2014 / 10) return {true, "the header is MRC2014"};
  return {false, "the header predates MRC2014"};
}

Kind kind_of_bytes(const MrcHeader& header, const OpenOptions& options, std::vector<std::string>& notes) {
  const auto [is_signed, reason] = are_bytes_signed(header);
  if (!options.signed_bytes && !(is_ours(header) && header.imod_stamp == MrcHeader::imod_mark)) {
    notes.push_back(fmt::format("its bytes are read as {}, since {}; --bytes {} overrides that",
                                is_signed ? "signed" : "unsigned", reason,
                                is_signed ? "unsigned" : "signed"));
  }
  return options.signed_bytes.value_or(is_signed) ? Kind::signed_integer : Kind::unsigned_integer;
}

/// Programs mark stacks as volumes and the reverse, so the name and the shape count for more than `ispg`.
Guess are_sections_a_volume(const MrcHeader& header, std::string path) {
  constexpr std::array compressed = {".gz", ".bz2", ".xz", ".zst"};
  if (std::ranges::count(compressed, lower_case_extension(path)) > 0) path.resize(path.rfind('.'));
  const std::string extension = lower_case_extension(path);
  const bool marked = header.ispg > 0;
  const bool marked_as_stack = !marked && header.m[2] == 1;
  const bool square = header.n[0] == header.n[1];
  const bool cube = square && header.n[0] == header.n[2];
  if (extension == ".mrcs") return {false, nullptr};
  if (is_ours(header)) return {marked, nullptr};
  if (extension == ".st" || extension == ".ali")
    return {false, marked ? "its name marks a tilt series" : nullptr};
  if (extension == ".map" || extension == ".ccp4" || extension == ".rec") return {true, "its name marks one"};
  if (marked_as_stack) return {false, cube ? "the header marks one" : nullptr};
  if (cube) return {true, "it is a cube"};
  if (header.ispg > 1 || (marked && !square)) return {true, "the header marks one"};
  return {false, marked ? "they are square and no cube, although the header marks a volume"
                        : "the header marks no volume"};
}

void join_sections_if_likelier(const MrcHeader& header, const std::string& path, FileInfo& info) {
  const auto [volume, reason] = are_sections_a_volume(header, path);
  if (reason != nullptr) {
    info.notes.push_back(fmt::format("its {} sections are read as {}, since {}; {} overrides that",
                                     info.count, volume ? "one volume" : "a stack", reason,
                                     volume ? "--stack" : "--volume"));
  }
  if (volume) info.shape.nz = std::exchange(info.count, 1);
}

std::optional<double> sampling_along(const MrcHeader& header, int axis, std::int64_t length) {
  const float size = header.cella[axis] / static_cast<float>(header.m[axis] > 0 ? header.m[axis] : length);
  if (size > 0 && std::isfinite(size)) return widen(size);
  return std::nullopt;
}

/// Unless the header marks a volume, its cell along z is often a placeholder.
void find_pixel_size(const MrcHeader& header, MrcLayout& layout) {
  const Shape shape = layout.info.shape;
  layout.labels.pixel_size = {sampling_along(header, 0, shape.nx), sampling_along(header, 1, shape.ny),
                              header.ispg != 0 ? sampling_along(header, 2, shape.nz) : std::nullopt};
  if (!layout.labels.pixel_size[0] && header.cella[0] != 0)
    layout.info.notes.emplace_back("the header's pixel size is not a positive number, and is ignored");
}

/// The image's axis (x = 0) along which the columns, the rows and the sections run.
using MrcAxes = std::array<int, 3>;

/// A volume without an origin is placed by its start indices, as viewers place it.
void find_origin(const MrcHeader& stored, MrcAxes axes, MrcLayout& layout) {
  // Before the `MAP ` tag, these words meant something else.
  if (stored.map != MrcHeader::map_tag ||
      !std::ranges::all_of(stored.origin, [](float x) { return std::isfinite(x); }))
    return;
  std::array<double, 3> origin{};
  for (int axis = 0; axis < 3; ++axis) origin[axis] = widen(stored.origin[axis]);
  if (const auto& sizes = layout.labels.pixel_size;
      origin == std::array<double, 3>{} && layout.info.shape.nz > 1) {
    for (int i = 0; i < 3; ++i)
      origin[axes[i]] = stored.nstart[i] * sizes[axes[i]].value_or(sizes[0].value_or(0));
  }
  if (origin == std::array<double, 3>{}) return;
  for (int axis = 0; axis < 3; ++axis) layout.header.set(origin_keys[axis], origin[axis]);
}

MrcAxes find_axes(const MrcHeader& header, MrcLayout& layout) {
  constexpr std::array<std::int32_t, 3> usual = {1, 2, 3};
  layout.labels.reversed_rows = header.axes == std::array<std::int32_t, 3>{1, -2, 3};  // IMOD's mark
  if (header.axes == usual || !std::ranges::is_permutation(header.axes, usual)) return {0, 1, 2};
  const MrcAxes axes = {header.axes[0] - 1, header.axes[1] - 1, header.axes[2] - 1};
  layout.info.notes.push_back(
      fmt::format("the axes are stored in the order {}, {}, {} and are read as x, y, z", "xyz"[axes[0]],
                  "xyz"[axes[1]], "xyz"[axes[2]]));
  return axes;
}

}  // namespace

MrcLayout read_mrc_layout(const InputFile& file, const OpenOptions& options, bool counted) {
  const Reading reading = read_header(file, options.skip_bad);
  const MrcHeader& header = reading.header;
  MrcLayout layout{.type = *type_of_mode(header.mode),
                   .four_bit = header.mode == four_bit_mode,
                   .data_offset = reading.data_offset(),
                   .row_bytes = reading.row_bytes(),
                   .end = reading.end};
  FileInfo& info = layout.info;
  layout.type.swapped = reading.swapped;
  if (header.mode == byte_mode) layout.type.kind = kind_of_bytes(header, options, info.notes);
  info.format = "mrc";
  info.pixel_type = layout.four_bit ? "uint4" : to_string(layout.type);

  const bool marked_as_volumes =
      header.ispg >= MrcHeader::first_volume_stack_ispg && header.ispg <= MrcHeader::last_volume_stack_ispg;
  const bool volumes =
      marked_as_volumes && !options.stack && header.m[2] > 1 && header.n[2] % header.m[2] == 0;
  const std::array<std::int64_t, 3> stored = {header.n[0], header.n[1], volumes ? header.m[2] : header.n[2]};
  const MrcAxes axes = find_axes(header, layout);
  std::array<std::int64_t, 3> lengths{};
  for (int i = 0; i < 3; ++i) lengths[axes[i]] = stored[i];
  const bool joined = volumes || options.volume;
  info.shape = {lengths[0], lengths[1], joined ? lengths[2] : 1};
  info.count = joined ? header.n[2] / stored[2] : lengths[2];
  if (!joined && !options.stack && !counted && info.count > 1)
    join_sections_if_likelier(header, file.path(), info);

  const auto add_axis = [&](std::int64_t length, char letter) {
    layout.lengths.push_back(length);
    layout.labels.axes += letter;
  };
  if (volumes) add_axis(info.count, 'n');
  for (int i = stored[2] == 1 && axes[2] == 2 ? 1 : 2; i >= 0; --i)
    add_axis(stored[i], axes[i] == 2 && info.shape.nz == 1 && !volumes ? 'n' : "xyz"[axes[i]]);
  find_pixel_size(header, layout);
  find_origin(header, axes, layout);
  return layout;
}

}  // namespace imgcache::detail
