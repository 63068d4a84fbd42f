#include "io/mark_reader.hpp"

#include <algorithm>
#include <cstddef>

#include "io/eman_layout.hpp"
#include "io/format_list.hpp"
#include "io/hdf5_attributes.hpp"
#include "io/hdf5_input.hpp"
#include "io/mrc_header.hpp"
#include "io/spider_header.hpp"
#include "io/tiff_input.hpp"

namespace imgcache::detail {
namespace {

std::optional<Mark> mark_of_hdf5(const Hdf5Input& input, std::string object) {
  if (object.empty()) object = is_eman(input) ? eman::root_group : default_dataset;
  return with_hdf5(input.path(), [&] { return mark_of_object(open_object(input.id(), object)); });
}

std::optional<Mark> mark_of_tiff(const InputFile& file) {
  const TiffInput input(file);
  const auto* software = input.field<const char*>(TIFFTAG_SOFTWARE);
  return software != nullptr ? parse_mark(software) : std::nullopt;
}

std::optional<Mark> mark_in_header(const InputFile& file) {
  std::string start(std::min<std::int64_t>(file.size(), sizeof(MrcHeader)), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (start.starts_with("# ") || start.starts_with("#LSX\n")) return parse_list_mark(start);
  if (start.size() < sizeof(MrcHeader)) return std::nullopt;
  if (is_spider(file)) return parse_mark(start.substr(offsetof(SpiderHeader, title)));
  // Programs that derive a file from ours keep its label, and add theirs.
  MrcHeader header{};
  file.read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  return header.nlabl == 1 ? parse_mark({header.labels.data(), MrcHeader::label_length}) : std::nullopt;
}

}  // namespace

std::optional<Mark> read_mark(const std::string& path) {
  try {
    const FileName name = split_file_name(path);
    auto file = std::make_unique<InputFile>(name.file);
    if (is_hdf5(*file)) return mark_of_hdf5(Hdf5Input(std::move(file)), name.dataset);
    return is_tiff(*file) ? mark_of_tiff(*file) : mark_in_header(*file);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

std::optional<Mark> mark_of_object(hid_t object) {
  const auto value = read_attribute(object, mark_attribute);
  const auto* text = value ? std::get_if<std::string>(&*value) : nullptr;
  return text != nullptr ? parse_mark(*text) : std::nullopt;
}

}  // namespace imgcache::detail
