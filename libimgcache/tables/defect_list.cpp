#include "tables/defect_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/numbers.hpp"

namespace imgcache::detail {
namespace {

/// Without its comment. Spreadsheets part the words by commas or semicolons, and may quote them.
std::vector<std::string_view> defect_words(std::string_view line) {
  constexpr std::string_view separators = " \t,;\"";
  if (const auto mark = line.find('#'); mark != std::string_view::npos && is_comment(line.substr(mark)))
    line = line.substr(0, mark);
  std::vector<std::string_view> words;
  for (auto start = line.find_first_not_of(separators); start != std::string_view::npos;
       start = line.find_first_not_of(separators)) {
    line.remove_prefix(start);
    line.remove_prefix(words.emplace_back(line.substr(0, line.find_first_of(separators))).size());
  }
  return words;
}

bool is_defect_header(const std::vector<std::string_view>& words) {
  constexpr std::array<std::string_view, 4> names = {"x", "y", "width", "height"};
  return std::ranges::equal(words, names, [](std::string_view word, std::string_view name) {
    return equal_ignoring_case(word, name) || equal_ignoring_case(word, name.substr(0, 1));
  });
}

std::array<std::int64_t, 4> defect_numbers(const TextFile& text, std::string_view line,
                                           const std::vector<std::string_view>& words) {
  for (const std::string_view key :
       {"CameraSize", "K2Type", "RotationAndFlip", "BadColumns", "BadRows", "BadPixels"}) {
    if (words[0].starts_with(key))
      throw FileError(text.path(), "is SerialEM's list of defects; make a map of it with IMOD's clip defect");
  }
  std::array<std::int64_t, 4> numbers{};
  if (words.size() != numbers.size())
    text.fail(line.data(), excerpt(line) + " is not the four numbers x, y, width and height");
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto number = to_number<double>(words[i]);
    if (!number || *number != std::floor(*number) || std::abs(*number) > INT32_MAX)
      text.fail(line.data(),
                excerpt(words[i]) + " is not a whole number of pixels; a line has x, y, width and height");
    numbers[i] = static_cast<std::int64_t>(*number);
  }
  return numbers;
}

}  // namespace

std::vector<std::uint8_t> read_defect_list(const TextFile& text, Shape frame) {
  std::vector<std::uint8_t> map(frame.size());
  std::int64_t covered = 0;
  text.for_each_line([&](std::string_view line) {
    const std::vector<std::string_view> words = defect_words(line);
    if (words.empty() || is_defect_header(words)) return;
    const auto [x, y, width, height] = defect_numbers(text, line, words);
    if (width < 1 || height < 1) text.fail(line.data(), "a defect's width and height must be at least 1");
    const std::int64_t left = std::max<std::int64_t>(x, 0);
    const std::int64_t columns = std::min(x + width, frame.nx) - left;
    const std::int64_t first = std::max<std::int64_t>(y, 0);
    const std::int64_t last = std::min(y + height, frame.ny);
    if (columns < 1 || last <= first)
      text.fail(line.data(),
                fmt::format("the defect at {}, {} lies outside the frames of {}", x, y, to_string(frame)));
    constexpr int most_layers = 4;  // bounds the time too
    covered += columns * (last - first);
    if (covered > most_layers * frame.size())
      text.fail(line.data(), "the defects cover the frames several times; a line has x, y, width and height");
    for (std::int64_t row = first; row < last; ++row) std::fill_n(&map[row * frame.nx + left], columns, 1);
  });
  return map;
}

}  // namespace imgcache::detail
