#include "tables/image_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/joined_reader.hpp"
#include "io/lists/star_list.hpp"
#include "tables/csv.hpp"

namespace imgcache::detail {

std::string table_extension(const std::string& path) {
  return lower_case_extension(split_file_name(path).file);
}

void refuse_other_table_formats(const std::string& path) {
  constexpr std::array others = {".xlsx", ".xls", ".ods", ".parquet", ".feather", ".npy",  ".npz",
                                 ".cs",   ".mat", ".pkl", ".xml",     ".html",    ".yaml", ".png",
                                 ".pdf",  ".gz",  ".bz2", ".xz",      ".zst",     ".zip"};
  const std::string extension = table_extension(path);
  if (std::ranges::count(others, extension) > 0)
    throw FileError(path, fmt::format("tables are not written as {}; name it .csv, .tsv, .json or .h5:/table",
                                      extension));
}

std::string micrograph_for_table(std::string name, const ListedPaths& table) {
  const std::string_view file = file_in_star_name(name);
  return name.replace(file.data() - name.data(), file.size(), table.table_name(std::string(file)));
}

ImageTable::ImageTable(TextOutput& file, std::string_view columns, const std::vector<NamedFile>& files,
                       std::vector<Axis> axes, Cells of_boxes, std::string_view last_column)
    : file_(&file),
      json_(table_extension(file.path()) == ".json"),
      separator_(table_extension(file.path()) == ".tsv" ? '\t' : ','),
      last_column_(last_column),
      axes_(axes.size() > 1 ? std::move(axes) : std::vector<Axis>()),
      box_columns_(std::move(of_boxes)) {
  std::istringstream names{std::string(columns)};
  for (std::string name; std::getline(names, name, ',');) columns_.push_back(name);
  refuse_other_table_formats(file.path());
  for (const auto& [name, tiff_rows, checksum] : files) {
    files_.emplace_back(spell("file", json_ ? name : csv_path_cell(name), true),
                        spell("tiff_rows", tiff_rows ? to_string(*tiff_rows) : "", true) +
                            spell("checksum", checksum ? std::to_string(*checksum) : ""));
  }
  if (json_) {
    file.append("[");
    return;
  }
  std::string header = "image";
  for (const std::string& column : columns_) header += separator_ + column;
  if (!files.empty()) header += fmt::format("{0}file{0}index{0}tiff_rows{0}checksum", separator_);
  for (const Axis& axis : axes_) header += {separator_, axis.name};
  for (const std::string& column : box_columns_) header += separator_ + column;
  if (!last_column_.empty()) header += separator_ + last_column_;
  file.append(header + '\n');
}

ImageTable::ImageTable(TextOutput& file, std::string_view columns, const Reader& stack,
                       const std::string& stack_path, const OpenOptions& options,
                       std::string_view last_column)
    : ImageTable(file, columns, name_files(stack, stack_path, file.path(), options), stack.info().axes,
                 as_cut(&stack) != nullptr ? as_cut(&stack)->columns() : Cells(), last_column) {
  stack_ = &stack;
}

std::string ImageTable::spell(std::string_view column, const std::string& cell, bool is_text) const {
  if (!json_) return separator_ + cell;
  using Json = nlohmann::json;
  const std::string value = cell.empty() ? "null"
                            : is_text    ? Json(cell).dump(-1, ' ', false, Json::error_handler_t::replace)
                                         : cell;
  return fmt::format(R"(, "{}": {})", column, value);
}

std::string ImageTable::spell_box(std::int64_t position, const Cells& cells) {
  const auto number = [&](std::string_view column) {
    const auto place = static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
    return place < std::min(cells.size(), columns_.size()) ? to_number<double>(cells[place]) : std::nullopt;
  };
  std::optional<Pose> pose;
  if (const auto x = number("tx")) pose = {number("alpha").value_or(0), *x, number("ty").value_or(0)};
  if (const auto x = number("dx")) pose = {0, -*x, -number("dy").value_or(0)};
  const Cells own = as_cut(stack_)->cells(position, pose);
  const auto [micrograph, is_new] = micrographs_.try_emplace(own[0]);
  if (is_new) {
    const std::string name = micrograph_for_table(own[0], ListedPaths(file_->path()));
    micrograph->second = spell(box_columns_[0], json_ ? name : csv_path_cell(name), true);
  }
  std::string text = micrograph->second;
  for (std::size_t i = 1; i < own.size(); ++i) {
    const bool is_text = !to_number<double>(own[i]);
    text += spell(box_columns_[i], is_text && !json_ ? csv_text_cell(own[i]) : own[i], is_text);
  }
  return text;
}

void ImageTable::add(std::int64_t position, const Cells& cells) {
  if (const JoinedReader* joined = as_joined(stack_)) {
    const auto [part, number] = joined->origin(position);
    return add(position, cells, part, number);
  }
  const std::int64_t number = stack_->index(position);
  add(number, cells, 0, number);
}

void ImageTable::add(std::int64_t image, const Cells& cells, std::size_t file, std::int64_t index) {
  std::string row =
      json_ ? fmt::format("{}\n{{\"image\": {}", empty_ ? "" : ",", image) : std::to_string(image);
  const std::size_t leading = cells.size() - (last_column_.empty() ? 0 : 1);
  for (std::size_t i = 0; i < leading; ++i) row += spell(columns_[i], cells[i], columns_[i] == "status");
  if (!files_.empty())
    row += files_[file].first + spell("index", std::to_string(index)) + files_[file].second;
  const std::vector<std::int64_t> places = coordinates(axes_, files_.size() == 1 ? index : image);
  for (std::size_t i = 0; i < axes_.size(); ++i) row += spell({&axes_[i].name, 1}, std::to_string(places[i]));
  if (!box_columns_.empty()) row += spell_box(index, cells);
  if (!last_column_.empty()) row += spell(last_column_, cells.back());
  file_->append(row + (json_ ? '}' : '\n'));
  empty_ = false;
}

void ImageTable::finish() {
  if (json_) file_->append("\n]\n");
}

}  // namespace imgcache::detail
