#include "io/signature.hpp"

#include <fmt/core.h>
#include <imgcache/io/file_info.hpp>

#include <algorithm>
#include <cstddef>

#include "core/numbers.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/formats/mrc_header.hpp"
#include "io/formats/spider_header.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/input.hpp"
#include "io/tiff/input.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view comment_start = "# ";
constexpr std::string_view counts_start = ", counts ";

/// As every format can hold it.
std::string stored_name(const std::string& producer) {
  constexpr std::size_t longest = 40;
  std::string name = producer.substr(0, longest);
  std::ranges::replace_if(
      name, [](char c) { return c <= ' ' || c > '~' || c == ','; }, '_');
  return name;
}

}  // namespace

std::string signature_text(const std::string& producer, const Header& first) {
  std::string text = fmt::format("{} {}", MrcHeader::own_label, stored_name(producer));
  if (const auto* counts = first.find<std::int64_t>(counts_checksum_key))
    text += fmt::format("{}{}", counts_start, static_cast<std::uint32_t>(*counts));
  return text;
}

std::string signature_comment(const std::string& producer) {
  return fmt::format("{}{}\n", comment_start, signature_text(producer));
}

std::optional<Signature> parse_signature(std::string_view text) {
  text = text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
  if (text.starts_with(comment_start)) text.remove_prefix(comment_start.size());
  if (!text.starts_with(MrcHeader::own_label)) return std::nullopt;
  text.remove_prefix(std::min(MrcHeader::own_label.size() + 1, text.size()));
  text = text.substr(0, text.find(" ["));  // a list's remarks
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  const auto end = text.find(counts_start);
  Signature signature{stored_name(std::string(text.substr(0, end))), std::nullopt};
  if (end != std::string_view::npos)
    signature.counts = to_number<std::int64_t>(text.substr(end + counts_start.size()));
  return signature;
}

std::optional<Signature> parse_list_signature(std::string_view text) {
  if (constexpr std::string_view lst = "#LSX\n"; text.starts_with(lst)) text.remove_prefix(lst.size());
  return parse_signature(text);
}

std::string_view without_signature(std::string_view text) {
  return parse_signature(text) ? text.substr(text.find('\n') + 1) : text;
}

bool is_signed_by(const std::optional<Signature>& signature, const std::string& producer) {
  return signature && signature->producer == stored_name(producer);
}

std::string describe_other_producer(const std::optional<Signature>& signature, const std::string& producer) {
  const std::string origin = !signature ? "nothing marks it as written by " + producer
                             : signature->producer.empty()
                                 ? "imgcache 0.1.0 wrote it"
                                 : signature->producer + " wrote it, not " + producer;
  return fmt::format("is in the way, and {}; choose another name, or replace it with {}", origin,
                     name_of_force(producer));
}

const char* name_of_force(const std::string& producer) {
  return producer.starts_with("write_") ? "the option force" : "--force";
}

namespace {

std::optional<Signature> signature_of_hdf5(const Hdf5Input& input, std::string object) {
  if (object.empty()) object = is_eman(input) ? eman::root_group : default_dataset;
  return with_hdf5(input.path(), [&] { return signature_of_object(open_object(input.id(), object)); });
}

std::optional<Signature> signature_of_tiff(const InputFile& file) {
  const TiffInput input(file);
  const auto* software = input.field<const char*>(TIFFTAG_SOFTWARE);
  return software != nullptr ? parse_signature(software) : std::nullopt;
}

std::optional<Signature> signature_in_header(const InputFile& file) {
  std::string start(std::min<std::int64_t>(file.size(), sizeof(MrcHeader)), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (start.starts_with("# ") || start.starts_with("#LSX\n")) return parse_list_signature(start);
  if (start.size() < sizeof(MrcHeader)) return std::nullopt;
  if (is_spider(file)) return parse_signature(start.substr(offsetof(SpiderHeader, title)));
  // Programs that derive a file from ours keep its label, and add theirs.
  MrcHeader header{};
  file.read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  return header.nlabl == 1 ? parse_signature({header.labels.data(), MrcHeader::label_length}) : std::nullopt;
}

}  // namespace

std::optional<Signature> read_signature(const std::string& path) {
  try {
    const FileName name = split_file_name(path);
    auto file = std::make_unique<InputFile>(name.file);
    if (is_hdf5(*file)) return signature_of_hdf5(Hdf5Input(std::move(file)), name.dataset);
    return is_tiff(*file) ? signature_of_tiff(*file) : signature_in_header(*file);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

std::optional<Signature> signature_of_object(hid_t object) {
  const auto value = read_attribute(object, signature_attribute);
  const auto* text = value ? std::get_if<std::string>(&*value) : nullptr;
  return text != nullptr ? parse_signature(*text) : std::nullopt;
}

}  // namespace imgcache::detail
