#include "io/array/labels.hpp"

#include <fmt/core.h>

#include <cmath>
#include <imgcache/core/error.hpp>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"

namespace imgcache::detail {
namespace {

constexpr char no_letter = ' ';

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view each) { return equal_ignoring_case(word, each); });
}

/// "x", "kx" or "detector_x", but not "index".
bool names_axis(std::string_view name, std::string_view letter) {
  if (name.empty() || !equal_ignoring_case(name.substr(name.size() - 1), letter)) return false;
  name.remove_suffix(1);
  return is_any_of(name, {"", "k", "q"}) || name.ends_with('_') || name.ends_with(' ') || name.ends_with('-');
}

char letter_of(std::string_view name) {
  name = trimmed(name.substr(0, name.find_first_of("([")));  // its unit
  if (names_axis(name, "x") || is_any_of(name, {"col", "cols", "column", "columns", "width"})) return 'x';
  if (names_axis(name, "y") || is_any_of(name, {"row", "rows", "height"})) return 'y';
  if (is_any_of(name, {"z", "depth"})) return 'z';
  if (is_any_of(name, {"t", "time", "times", "timepoint", "frame", "frames"})) return 't';
  if (is_any_of(name, {"c", "ch", "channel", "channels", "colour", "color"})) return 'c';
  if (is_any_of(name, {"image", "images", "particle", "particles"})) return 'n';
  if (is_any_of(name, {"energy"})) return 'e';
  const bool is_letter = name.size() == 1 && std::isalpha(static_cast<unsigned char>(name[0])) != 0;
  return is_letter ? static_cast<char>(std::tolower(static_cast<unsigned char>(name[0]))) : no_letter;
}

/// A lone axis of the stack is n.
std::string with_stack_letters(std::string letters) {
  const auto is_of_stack = [](char letter) { return letter < 'x'; };
  const std::string_view spare =
      std::ranges::count_if(letters, is_of_stack) == 1 ? "n" : "ijklmopqrsuvwabdefghntc";
  for (char& letter : letters) {
    if (letter != no_letter) continue;
    const auto free = spare.find_first_not_of(letters);
    if (free == std::string_view::npos) throw Error("has more axes than there are letters to name them");
    letter = spare[free];
  }
  return letters;
}

}  // namespace

std::string letters_of(const std::vector<std::string>& names) {
  std::string letters(names.size(), no_letter);
  // Of two with one letter the later wins, as a detector's axes follow those of its scan.
  for (std::size_t axis = names.size(); axis-- > 0;) {
    if (const char letter = letter_of(names[axis]); letters.find(letter) == std::string::npos)
      letters[axis] = letter;
  }
  if (letters.find_first_not_of(no_letter) == std::string::npos) return "";
  for (const char needed : std::string_view("xy").substr(0, names.size())) {
    if (letters.find(needed) != std::string::npos) continue;
    const auto unnamed = letters.rfind(no_letter);
    letters[unnamed != std::string::npos ? unnamed : letters.find_last_not_of("xy")] = needed;
  }
  return with_stack_letters(std::move(letters));
}

std::string unnamed_axes(std::size_t count) { return with_stack_letters(std::string(count, no_letter)); }

std::string guess_axes(const Lengths& lengths) {
  std::string letters(lengths.size(), no_letter);
  std::size_t end = lengths.size();
  // A last axis of a few places after two long ones holds channels.
  constexpr std::int64_t most_channels = 4;
  constexpr std::int64_t least_side = 16;
  if (end >= 3 && (lengths.back() == 1 || (lengths.back() <= most_channels &&
                                           std::min(lengths[end - 2], lengths[end - 3]) >= least_side)))
    letters[--end] = 'c';
  for (const char letter : std::string_view("xy").substr(0, end)) letters[--end] = letter;
  if (lengths.size() == 4 && end == 2) letters[1] = 'z';
  // So that an axis of one place does not take the letter n from the one that counts.
  const auto counts = [&](std::size_t axis) { return letters[axis] == no_letter && lengths[axis] > 1; };
  std::vector<std::size_t> counting;
  for (std::size_t axis = 0; axis < end; ++axis) {
    if (counts(axis)) counting.push_back(axis);
  }
  const std::string own = unnamed_axes(counting.size());
  for (std::size_t i = 0; i < counting.size(); ++i) letters[counting[i]] = own[i];
  return with_stack_letters(std::move(letters));
}

std::optional<double> in_angstroms(std::optional<double> length, std::string_view unit) {
  unit = trimmed(unit);
  // ImageJ spells the micro sign as an escape, and older files have it in Latin-1.
  const bool microns = is_any_of(unit, {"um", "µm", "μm", "\\u00B5m", "\xb5m", "micron", "microns",
                                        "micrometer", "micrometers", "micrometre", "micrometres"});
  const double factor = microns                                                                     ? 1e4
                        : is_any_of(unit, {"nm", "nanometer", "nanometers", "nanometre"})           ? 10
                        : is_any_of(unit, {"a", "Å", "\u212B", "\\u00C5", "angstrom", "angstroms"}) ? 1
                        : unit == "pm"                                                              ? 0.01
                        : unit == "mm"                                                              ? 1e7
                        : unit == "cm"                                                              ? 1e8
                        : unit == "m"                                                               ? 1e10
                                                                                                    : 0;
  // Without the last digits, which the product may have disturbed.
  const auto angstroms = to_number<double>(fmt::format("{:.14g}", length.value_or(0) * factor));
  return angstroms > 0 ? angstroms : std::nullopt;
}

std::optional<double> in_seconds(std::optional<double> time, std::string_view unit) {
  if (!time || !(*time > 0) || !std::isfinite(*time)) return std::nullopt;
  if (unit.empty() || unit == "s" || unit.starts_with("sec")) return time;
  if (unit == "ms" || unit.starts_with("msec")) return *time / 1000;
  if (unit.starts_with("min")) return *time * 60;
  return unit == "h" || unit == "hr" || unit.starts_with("hour") ? std::optional(*time * 3600) : std::nullopt;
}

}  // namespace imgcache::detail
