#include "support/class_counts.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <imgcache/core/error.hpp>

#include "io/csv_table.hpp"
#include "io/file_name.hpp"

namespace imgcache::app {
namespace {

std::vector<std::int64_t> read_count_column(const std::string& path, std::string_view name,
                                            std::int64_t images) {
  const detail::TextFile file{detail::InputFile(path)};
  detail::CsvTable table(file, std::array{name});
  std::vector<std::int64_t> counts;
  while (table.next_row()) counts.push_back(table.whole_number(table.column(name).value()));
  if (std::ssize(counts) != images)
    throw FileError(path, fmt::format("has {} rows for {} images", counts.size(), images));
  return counts;
}

}  // namespace

std::string counts_table_beside(const std::string& averages) {
  const detail::FileName name = detail::split_file_name(averages);
  std::filesystem::path table = std::filesystem::path(name.file).replace_extension();
  for (const std::string& part : detail::split_object_name(name.dataset)) table += "." + part;
  return table.string() + ".counts.csv";
}

std::vector<std::int64_t> read_class_counts(const std::string& averages, std::int64_t images) {
  std::error_code absent;
  if (const std::string table = counts_table_beside(averages); std::filesystem::exists(table, absent))
    return read_count_column(table, "count", images);
  std::filesystem::path path = averages;
  if (path.filename() == "classes.mrcs" && std::filesystem::exists(path.replace_extension(".csv"), absent))
    return read_count_column(path, "size", images);
  return {};
}

}  // namespace imgcache::app
