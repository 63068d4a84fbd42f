#include "io/lists/image_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file/file_name.hpp"
#include "io/lists/cryosparc.hpp"
#include "io/lists/lst_list.hpp"
#include "io/lists/record_array.hpp"
#include "io/lists/star_list.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {

std::string format_remark(std::string_view key, std::string_view value) {
  return fmt::format(" [{}: {}]", key, value);
}

std::optional<std::string_view> find_remark(const TextFile& list, std::string_view key) {
  const std::string opening = fmt::format(" [{}: ", key);
  for (std::string_view rest = list.text(); rest.starts_with('#');) {
    std::string_view line = list.line_at(rest.data());
    rest.remove_prefix(line.size() + 1);
    const auto start = line.find(opening);
    if (start == std::string_view::npos) continue;
    line.remove_prefix(start + opening.size());
    return line.substr(0, line.find(']'));
  }
  return std::nullopt;
}

ListedPaths paths_of_list(const TextFile& list) {
  return ListedPaths(list.path(), find_remark(list, home_remark).value_or(""),
                     parse_list_signature(list.text()).has_value());
}

void ImageList::add_image(std::string_view file, std::int32_t number) {
  if (!images_.empty() && files_[images_.back().file] == file) {
    images_.push_back({images_.back().file, number});
    return;
  }
  const auto [found, is_new] = positions_of_files_.try_emplace(file, std::ssize(files_));
  if (is_new) files_.push_back(file);
  images_.push_back({found->second, number});
}

std::optional<ListFormat> list_format_of(const InputFile& file) {
  const auto beginning = TextFile::beginning_of(file);
  if (!beginning) return std::nullopt;
  // A title or a row of CSV may begin with "data_" too, so a table must follow.
  bool in_block = false;
  for (std::string_view rest = *beginning; !rest.empty();) {
    const std::string_view line = trimmed(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(rest.find('\n') + 1);
    if (begins_lst(line)) return ListFormat::lst;
    if (line.empty() || line[0] == '#') continue;
    if (in_block && (starts_ignoring_case(line, "loop_") || starts_ignoring_case(line, "_rln")))
      return ListFormat::star;
    in_block = in_block || begins_star_block(line);
  }
  const std::string extension = lower_case_extension(file.path());
  if (extension == ".lst") return ListFormat::lst;
  if (extension == ".star") return ListFormat::star;
  return std::nullopt;
}

std::shared_ptr<const ImageList> read_image_list(const InputFile& file) {
  if (is_npy(file)) {
    auto [text, conversion] = read_cryosparc(file);
    return std::make_shared<StarList>(std::move(text), std::move(conversion));
  }
  const auto format = list_format_of(file);
  if (format == ListFormat::star) return std::make_shared<StarList>(TextFile(file));
  return format ? std::make_shared<LstList>(TextFile(file)) : nullptr;
}

}  // namespace imgcache::detail
