#include "io/lists/record_array.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <imgcache/core/bytes.hpp>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "io/file/limits.hpp"

namespace imgcache::detail {
namespace {

constexpr std::string_view npy_mark = "\x93NUMPY";
constexpr std::int64_t largest_npy_header = 1_MiB;
constexpr std::int64_t largest_record = 1_MiB;

std::string read_text_at(const InputFile& file, std::int64_t offset, std::int64_t bytes) {
  if (!file.holds(static_cast<double>(offset + bytes)))
    throw FileError(file.path(), file.truncation("NumPy header", static_cast<double>(offset + bytes)));
  std::string text(bytes, '\0');
  file.read_at(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

/// The header is a dictionary as Python prints it.
nlohmann::json parse_python_literal(std::string text) {
  for (const auto& [python, json] : {std::pair("'", "\""),
                                     {"(", "["},
                                     {")", "]"},
                                     {",]", "]"},
                                     {", }", "}"},
                                     {"False", "false"},
                                     {"True", "true"}})
    boost::replace_all(text, python, json);
  return nlohmann::json::parse(text);
}

}  // namespace

bool is_npy(const InputFile& file) {
  return file.holds(npy_mark.size()) && read_text_at(file, 0, npy_mark.size()) == npy_mark;
}

RecordArray::RecordArray(const InputFile& file) {
  constexpr bool swapped = std::endian::native == std::endian::big;
  const std::string start = read_text_at(file, 0, 12);
  const auto* length_at = reinterpret_cast<const std::byte*>(&start[8]);
  const bool is_short = start[npy_mark.size()] == 1;
  const std::int64_t length = is_short ? detail::load<std::uint16_t>(length_at, swapped)
                                       : detail::load<std::uint32_t>(length_at, swapped);
  if (length > largest_npy_header)
    throw FileError(file.path(), "has a NumPy header of more than 1 MiB, which is the limit");
  start_ = (is_short ? 10 : 12) + length;
  try {
    read_header(read_text_at(file, start_ - length, length));
  } catch (const nlohmann::json::exception&) {
    throw FileError(file.path(), "has a NumPy header that is damaged, or is not that of a cryoSPARC table");
  } catch (const InvalidArgument& error) {
    throw FileError(file.path(), error.what());
  }
  const auto end = static_cast<double>(start_ + size_ * record_bytes_);
  if (!file.holds(end)) throw FileError(file.path(), file.truncation("NumPy header", end));
}

void RecordArray::read_header(std::string text) {
  const nlohmann::json header = parse_python_literal(std::move(text));
  if (!header.at("descr").is_array() || header.at("shape").size() != 1)
    throw InvalidArgument(
        "is a plain NumPy array, which is not read; h5py, mrcfile or tifffile saves it as one that is");
  size_ = header["shape"].at(0).get<std::int64_t>();
  if (size_ < 0 || size_ > limits::image_count)
    throw InvalidArgument("claims more rows than the limit on images");
  for (const nlohmann::json& entry : header["descr"]) {
    const auto code = entry.at(1).get<std::string>();  // such as "<f4" or "|S61"
    const auto width = code.size() > 2 ? to_number<int>(code.substr(2)) : std::nullopt;
    if (!width || *width < 0) throw InvalidArgument("has a column of Python objects, or of an unknown type");
    std::int64_t count = 1;
    for (const nlohmann::json& length : entry.size() > 2 ? entry[2] : nlohmann::json::array())
      count = std::min(count * std::clamp(length.get<std::int64_t>(), std::int64_t{0}, 2 * largest_record),
                       2 * largest_record);
    const auto kind = std::string_view("iuf").find(code[1]);
    if (code[1] == 'S') {
      fields_[entry[0].get<std::string>()] = {record_bytes_, count * *width, std::nullopt};
    } else if (kind != std::string_view::npos &&
               (*width == 4 || *width == 8 || *width == 2 || (*width == 1 && code[1] != 'f'))) {
      const bool is_swapped = code[0] == (std::endian::native == std::endian::big ? '<' : '>');
      fields_[entry[0].get<std::string>()] = {
          record_bytes_, count, NumberType{static_cast<NumberType::Kind>(kind), *width, is_swapped}};
    }
    record_bytes_ += count * *width * (code[1] == 'U' ? 4 : 1);
    if (record_bytes_ > largest_record)
      throw InvalidArgument("has rows of more than 1 MiB, which is the limit");
  }
}

void RecordArray::load(const InputFile& file) {
  records_ = read_text_at(file, start_, size_ * record_bytes_);
}

const RecordArray::Field* RecordArray::find(const std::string& name) const {
  const auto found = fields_.find(name);
  return found != fields_.end() && found->second.count > 0 ? &found->second : nullptr;
}

double RecordArray::number(const Field& field, std::int64_t row, std::int64_t element) const {
  if (!field.type || element >= field.count) return std::numeric_limits<double>::quiet_NaN();
  const NumberType type = *field.type;
  const auto* stored = reinterpret_cast<const std::byte*>(
      &records_[row * record_bytes_ + field.offset + element * type.bytes]);
  // A float would round these.
  if (type.kind == NumberType::Kind::unsigned_integer && type.bytes == 4)
    return detail::load<std::uint32_t>(stored, type.swapped);
  float value = 0;
  decode(type, stored, &value, 1);
  return value;
}

std::string_view RecordArray::text(const Field& field, std::int64_t row) const {
  const std::string_view bytes = std::string_view(records_).substr(
      row * record_bytes_ + field.offset, field.count * (field.type ? field.type->bytes : 1));
  return bytes.substr(0, bytes.find_last_not_of('\0') + 1);
}

}  // namespace imgcache::detail
