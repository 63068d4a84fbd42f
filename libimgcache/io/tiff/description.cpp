#include "io/tiff/description.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"

namespace imgcache::detail {
namespace {

/// The rest of the line after `key`; empty if there is none.
std::string_view text_after(std::string_view key, std::string_view text) {
  const auto place = text.find(key);
  if (place == std::string_view::npos) return "";
  text.remove_prefix(place + key.size());
  return text.substr(0, text.find_first_of("\r\n"));
}

/// The number that the text starts with.
template <class T>
std::optional<T> positive_number(std::string_view text) {
  T number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number > 0 && std::isfinite(static_cast<double>(number)) ? std::optional(number) : std::nullopt;
}

double product(const Lengths& lengths, std::ptrdiff_t first = 0) {
  return std::accumulate(lengths.begin() + first, lengths.end(), 1.0, std::multiplies());
}

bool is_ome(std::string_view text) {
  return text.find("<OME") != std::string_view::npos ||
         text.find("openmicroscopy.org/") != std::string_view::npos;
}

void parse_imagej(std::string_view text, TiffDescription& found) {
  const auto value = [&](const std::string& key) { return text_after("\n" + key + "=", text); };
  for (const auto& [key, letter] : {std::pair("frames", 't'), {"slices", 'z'}, {"channels", 'c'}}) {
    const std::int64_t length = positive_number<std::int64_t>(value(key)).value_or(1);
    if (length == 1) continue;
    found.lengths.push_back(length);
    found.labels.axes += letter;
  }
  // ImageJ itself believes the count, where they disagree.
  if (const auto images = positive_number<std::int64_t>(value("images"));
      images > 1 && images != found.page_count()) {
    found.lengths = {*images};
    found.labels.axes = "n";
  }
  found.may_list_one_page = true;
  const auto unit = [&](const char* key) { return value(key).empty() ? value("unit") : value(key); };
  found.resolution_unit = {in_angstroms(1, value("unit")), in_angstroms(1, unit("yunit"))};
  found.labels.pixel_size[2] = in_angstroms(positive_number<double>(value("spacing")), unit("zunit"));
  found.labels.frame_interval = in_seconds(positive_number<double>(value("finterval")), value("tunit"));
}

/// Its shape and axes end with those of a page.
void parse_tifffile(std::string_view text, const Lengths& page, TiffDescription& found) {
  const auto all = nlohmann::json::parse(text, nullptr, false);
  if (!all.is_object() || !all.contains("shape") || !all["shape"].is_array()) return;
  Lengths shape;
  for (const nlohmann::json& length : all["shape"]) {
    constexpr std::size_t most_axes = 20;
    if (!length.is_number_integer() || length.get<std::int64_t>() < 1 || shape.size() == most_axes) return;
    shape.push_back(length.get<std::int64_t>());
  }
  std::ptrdiff_t outer = std::ssize(shape) - std::ssize(page);
  while (outer >= 0 && product(shape, outer) != product(page)) --outer;
  if (outer < 0) return;
  found.lengths.assign(shape.begin(), shape.begin() + outer);
  found.may_list_one_page = all.value("truncated", nlohmann::json()) == true;

  const nlohmann::json axes = all.value("axes", nlohmann::json());
  const std::string letters = axes.is_string() ? axes.get<std::string>() : "";
  const bool labelled = letters.size() == shape.size();
  found.is_array = !labelled || letters.find('S') == std::string::npos;
  std::vector<std::string> names;
  for (const char letter : labelled ? letters.substr(0, outer) : "") {
    const bool says_nothing =
        letter == 'Q' || (letter == 'I' && outer == 1) || letter == 'X' || letter == 'Y';
    names.emplace_back(says_nothing ? 0 : 1, letter);
  }
  names.resize(outer);
  names.insert(names.end(), {"y", "x"});
  found.labels.axes = letters_of(names).substr(0, outer);
  found.labels.assumed = !labelled;
}

}  // namespace

std::int64_t TiffDescription::page_count() const {
  return static_cast<std::int64_t>(std::min(product(lengths), 1e18));
}

TiffDescription parse_tiff_description(std::string_view text, std::int64_t pages, const Lengths& page) {
  TiffDescription found;
  if (text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")) {
    parse_imagej(text, found);
  } else if (text.starts_with('{')) {
    parse_tifffile(text, page, found);
  } else if (is_ome(text)) {
    parse_ome(text, pages, page.size() == 2 ? 1 : std::ranges::min(page), found);
  } else {
    std::string_view spacing = text_after("Pixel spacing", text);  // IMOD's, in angstroms
    spacing.remove_prefix(std::min(spacing.find_first_of("0123456789"), spacing.size()));
    found.labels.pixel_size[0] = positive_number<double>(spacing);
  }
  // To these programs, the pages of any plain stack are slices.
  if (found.labels.axes == "z") found.labels.axes = "n";
  found.pages_in_volume = positive_number<std::int64_t>(text_after(tiff_volume_mark, text)).value_or(1);
  return found;
}

TiffRows usual_rows(std::string_view description, std::string_view software) {
  if (software.starts_with("SerialEM")) return TiffRows::bottom;  // also after another program compressed it
  const auto starts_description = [&](std::string_view mark) { return description.starts_with(mark); };
  const auto starts_software = [&](std::string_view mark) { return software.starts_with(mark); };
  using Marks = std::initializer_list<std::string_view>;
  const bool array =
      std::ranges::any_of(Marks{"ImageJ=", "SCIFIO=", "shape=(", tiff_array_mark}, starts_description) ||
      std::ranges::any_of(Marks{"tifffile", "ImageJ", "OME"}, starts_software) || is_ome(description);
  return array ? TiffRows::top : TiffRows::bottom;
}

}  // namespace imgcache::detail
