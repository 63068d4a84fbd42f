#include "io/array/slice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <imgcache/core/error.hpp>

#include "core/numbers.hpp"
#include "core/portable.hpp"
#include "io/file/text_file.hpp"

namespace imgcache::detail {
namespace {

std::vector<std::string_view> words_between(char separator, std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end + 1, text.size()))) {
    end = text.find(separator);
    words.push_back(trimmed(text.substr(0, end)));
  }
  return words;
}

/// Nothing where it is left out.
std::optional<std::int64_t> bound_of(std::string_view word) {
  if (word.empty() || word == "None") return std::nullopt;
  constexpr std::int64_t beyond_any_axis = std::int64_t{1} << 61;
  if (const auto number = to_number<std::int64_t>(word))
    return std::clamp(*number, -beyond_any_axis, beyond_any_axis);
  throw Error(excerpt(word) + " is not a whole number");
}

SliceRange range_of_item(std::string_view item, std::int64_t length) {
  std::vector<std::string_view> words = words_between(':', item);
  if (words.size() == 1) {
    const auto index = bound_of(item);
    if (!index) throw Error("an axis has neither an index nor a colon");
    if (*index < -length || *index >= length)
      throw Error(fmt::format("there is no index {} on an axis of {}", *index, length));
    return {.first = (*index + length) % length, .dropped = true};
  }
  if (words.size() > 3) throw Error(excerpt(item) + " has more than start:stop:step");
  words.resize(3);
  const std::int64_t step = bound_of(words[2]).value_or(1);
  if (step == 0) throw Error("a step cannot be 0");
  const std::int64_t least = step > 0 ? 0 : -1;
  const auto place = [&](std::string_view word, bool at_least) {
    const auto bound = bound_of(word);
    if (!bound) return at_least ? least : least + length;
    return std::clamp(*bound < 0 ? *bound + length : *bound, least, least + length);
  };
  const std::int64_t first = place(words[0], step > 0);
  const std::int64_t distance = (place(words[1], step < 0) - first) * (step > 0 ? 1 : -1);
  if (distance <= 0) throw Error(fmt::format("{} takes nothing from an axis of {}", excerpt(item), length));
  const std::int64_t count = divide_up(distance, std::abs(step));
  return {first, count, count > 1 ? step : 1};
}

std::vector<SliceRange> ranges_of(std::string_view text, const Lengths& lengths) {
  std::vector<std::string_view> items;
  if (!text.empty()) items = words_between(',', text.substr(1, text.size() - 2));
  if (items.size() > 1 && items.back().empty()) items.pop_back();
  const auto ellipses = std::ranges::count(items, "...");
  if (ellipses > 1) throw Error("it may have only one '...'");
  if (items.size() - ellipses > lengths.size())
    throw Error(fmt::format("it has {} indices", items.size() - ellipses));
  auto rest = std::ranges::find(items, "...");
  if (rest != items.end()) rest = items.erase(rest);
  items.insert(rest, lengths.size() - items.size(), ":");
  std::vector<SliceRange> ranges;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis)
    ranges.push_back(range_of_item(items[axis], lengths[axis]));
  return ranges;
}

}  // namespace

std::vector<SliceRange> apply_slice(std::string_view text, const Lengths& lengths) {
  try {
    return ranges_of(text, lengths);
  } catch (const Error& error) {
    throw Error(fmt::format("the slice {} does not fit its shape ({}): {}", excerpt(text),
                            fmt::join(lengths, ", "), error.what()));
  }
}

}  // namespace imgcache::detail
