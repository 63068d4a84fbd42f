#include "io/lists/lst_list.hpp"

#include <algorithm>

#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "io/lists/lst_json.hpp"

namespace imgcache::detail {
namespace {

/// Tabs part the fields, so a name may hold spaces. In a record without tabs, such a name needs quotes.
std::size_t length_of_name(std::string_view rest, bool tabs) {
  if (rest[0] == '"' || rest[0] == '\'') {
    if (const auto close = rest.find(rest[0], 1); close != std::string_view::npos) return close + 1;
  }
  return std::min({rest.find('\t'), rest.find(tabs ? " {\"" : " "), rest.find(" {'"), rest.size()});
}

std::optional<double> number_in(const Header& header, const char* key) {
  if (const auto* real = header.find<double>(key)) return *real;
  if (const auto* whole = header.find<std::int64_t>(key)) return static_cast<double>(*whole);
  return std::nullopt;
}

/// As a record spells it, which is much quicker than to parse its JSON. Empty if it has none.
std::string_view pixel_size_text(std::string_view comment) {
  const auto key = comment.find("apix_x");
  if (key == std::string_view::npos) return {};
  return comment.substr(key, comment.find_first_of(",}", key) - key);
}

}  // namespace

bool begins_lst(std::string_view line) {
  line = trimmed(line);
  return equal_ignoring_case(line, "#LSX") || equal_ignoring_case(line, "#LST");
}

LstList::LstList(TextFile file) : ImageList(std::move(file)) {
  const char* mark = nullptr;  // what stands above it is a title
  text().for_each_line([&](std::string_view line) {
    if (mark == nullptr && begins_lst(line)) mark = line.data();
  });
  text().for_each_line([&](std::string_view line) {
    const std::string_view record = trimmed(line);
    if (record.empty() || is_comment(record)) return;
    const bool numbered = record[0] >= '0' && record[0] <= '9' && record.find('\t') != std::string_view::npos;
    if (mark == nullptr || line.data() > mark || numbered) add_record(record);
  });
  constexpr std::string_view first_release =
      "\n# Each record is padded to the length on the next line, its end included.";
  of_first_release_ = text().text().substr(0, 4_KiB).find(first_release) != std::string_view::npos;
  own_keys_ = of_first_release_ ? lst_class_key : remark(own_keys_remark).value_or("");
  for (std::int64_t row = 1; row < size() && !mixes_pixel_sizes(); ++row) {
    if (pixel_size_text(comment(row)) != pixel_size_text(comment(row - 1))) mark_mixed_pixel_sizes();
  }
}

void LstList::add_record(std::string_view record) {
  const std::string_view word = record.substr(0, record.find_first_of(" \t"));
  const auto number = to_number<std::int32_t>(unquoted(word));
  if (!number || *number < 0) {
    text().fail(record.data(), excerpt(word) + " is not an image's number, from 0 to 2147483647");
  }
  const std::string_view rest = trimmed(record.substr(word.size()));
  if (rest.empty()) text().fail(record.data(), "the image's number is not followed by a file's name");
  const std::size_t length = length_of_name(rest, record.find('\t') != std::string_view::npos);
  const std::string_view name = unquoted(trimmed(rest.substr(0, length)));
  if (name.empty()) text().fail(record.data(), "the file's name is empty");
  add_image(name, *number);
  comments_.push_back(rest.data() + length);
}

bool LstList::has_key(std::string_view key) const {
  return std::ranges::any_of(std::array{'"', '\''}, [&](char quote) {
    return text().text().find(quote + std::string(key) + quote) != std::string_view::npos;
  });
}

void LstList::describe(std::int64_t row, Header& header) const {
  try {
    read_lst_comment(comment(row), header);
  } catch (const InvalidArgument& error) {
    fail(row, error.what());
  }
  if (const auto score = number_in(header, lst_score_key); score && of_first_release_)
    header.set(lst_score_key, 0 - *score);
}

Assignment LstList::assignment(std::int64_t row, std::optional<double> /*pixel_size*/) const {
  Header header;
  describe(row, header);
  Assignment result{.score = number_in(header, lst_score_key), .view = view_in(header)};
  if (result.score) result.score = 0 - *result.score;
  const auto* projection = header.find<Transform>(projection_key);
  if (projection != nullptr && owns(projection_key)) result.view = to_view(*projection);
  if (result.view) result.view = unmirrored(*result.view);
  if (const auto* transform = header.find<Transform>(pose_key)) {
    result.pose = to_pose(*transform);
  } else if (result.view) {
    result.pose = result.view->pose;
  }
  for (const char* key : {"class_id", lst_class_key, lst_other_class_key}) {
    const auto number = number_in(header, key);
    if (number >= 0 && number <= INT32_MAX) result.reference = static_cast<std::int64_t>(*number);
  }
  return result;
}

}  // namespace imgcache::detail
