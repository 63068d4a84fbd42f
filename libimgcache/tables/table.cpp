#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "io/lists/star_list.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace {

using detail::changed;
using detail::excerpt;
using detail::refuse_table;
using detail::TableState;

/// Of pairs of a name and a value: the one of this name, or else of this name in another letter case.
auto find_named(auto& pairs, std::string_view name) {
  const auto exact = std::ranges::find_if(pairs, [&](const auto& pair) { return pair.first == name; });
  if (exact != pairs.end()) return exact;
  return std::ranges::find_if(
      pairs, [&](const auto& pair) { return detail::equal_ignoring_case(pair.first, name); });
}

std::vector<std::string> names_in(const auto& pairs) {
  std::vector<std::string> names;
  names.reserve(pairs.size());
  for (const auto& pair : pairs) names.push_back(pair.first);
  return names;
}

}  // namespace

Table::Table(TableFormat format) : state_(std::make_shared<const TableState>(TableState{format})) {}

TableFormat Table::format() const { return state_->format; }

std::int64_t Table::size() const { return state_->size; }

std::vector<std::string> Table::notes() const { return state_->notes; }

std::vector<std::string> Table::columns() const { return names_in(state_->columns); }

bool Table::contains(std::string_view column) const {
  return find_named(state_->columns, column) != state_->columns.end();
}

Column Table::operator[](std::string_view column) const {
  const auto found = find_named(state_->columns, column);
  if (found == state_->columns.end()) refuse_table(*this, "has no column " + excerpt(column));
  return found->second;
}

void Table::set(const std::string& column, const Column& values) & {
  if (!state_->columns.empty() && values.size() != size())
    refuse_table(
        *this, fmt::format("has {} rows, but the column {} has {}", size(), excerpt(column), values.size()));
  *this = changed(*this, [&](TableState& state) {
    state.size = values.size();
    if (const auto found = find_named(state.columns, column); found != state.columns.end()) {
      found->second = values;
    } else {
      state.columns.emplace_back(column, values);
    }
  });
}

void Table::erase(std::string_view column) & {
  if (!contains(column)) return;
  *this = changed(*this, [&](TableState& state) { state.columns.erase(find_named(state.columns, column)); });
}

std::vector<std::string> Table::blocks() const { return names_in(state_->blocks); }

Table Table::block(std::string_view name) const {
  const auto found = find_named(state_->blocks, name);
  if (found == state_->blocks.end()) refuse_table(*this, "has no block " + excerpt(name));
  return found->second;
}

void Table::set_block(const std::string& name, const Table& block) & {
  if (format() != TableFormat::star) refuse_table(*this, "is not STAR, so it has no blocks");
  *this = changed(*this, [&](TableState& state) {
    if (const auto found = find_named(state.blocks, name); found != state.blocks.end()) {
      found->second = block;
    } else {
      state.blocks.emplace(state.blocks.begin() + static_cast<std::ptrdiff_t>(state.blocks_before++), name,
                           block);
    }
  });
}

Table Table::select(const std::vector<std::int64_t>& rows) const {
  return changed(*this, [&](TableState& state) {
    state.size = std::ssize(rows);
    state.notes.clear();
    for (auto& [name, column] : state.columns) column = detail::select_cells(column, rows);
  });
}

Table Table::filter(const std::vector<bool>& mask) const {
  if (std::ssize(mask) != size())
    refuse_table(*this, fmt::format("has {} rows, but the mask has {}", size(), mask.size()));
  return filter([&](Row row) { return mask[row.position]; });
}

Table Table::filter(const std::function<bool(Row)>& keeps) const {
  std::vector<std::int64_t> rows = detail::count_up(size());
  std::erase_if(rows, [&](std::int64_t row) { return !keeps({*this, row}); });
  return select(rows);
}

namespace detail {

std::vector<std::int64_t> count_up(std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void refuse_table(const Table& table, const std::string& cause) {
  throw InvalidArgument(state_of(table).name + ": " + cause);
}

bool has_block(const Table& table, std::string_view name) {
  return find_named(state_of(table).blocks, name) != state_of(table).blocks.end();
}

std::optional<std::string> name_column(const Table& table) {
  if (table.format() != TableFormat::star)
    return table.contains("file") ? std::optional("file") : std::nullopt;
  for (const char* label : {"rlnImageName", "rlnReferenceImage"}) {
    if (table.contains(label)) return label;
  }
  return std::nullopt;
}

bool names_files(const Table& table) {
  return name_column(table) &&
         (table.format() == TableFormat::star || table.contains("index") || table.contains("image"));
}

Table rename_files(const Table& table, const std::function<std::string(const std::string&)>& rename) {
  if (!names_files(table)) return table;
  const std::string label = name_column(table).value();
  const Column names = table[label];
  std::map<std::string_view, std::string> renamed;
  ColumnState cells;
  for (std::int64_t row = 0; row < table.size(); ++row) {
    const std::string_view name = names.text(row);
    const std::string_view file = table.format() == TableFormat::star ? file_in_star_name(name) : name;
    const auto [place, is_new] = renamed.try_emplace(file);
    if (is_new && !file.empty()) place->second = rename(std::string(file));
    cells.add(std::string(name).replace(file.data() - name.data(), file.size(), place->second));
  }
  Table result = table;
  result.set(label, make_column(std::move(cells), Column::Type::text));
  return result;
}

Table with_absolute_names(const Table& table) {
  const auto& paths = state_of(table).paths;
  if (paths.empty()) return table;
  return rename_files(table,
                      [&](const std::string& name) { return paths.contains(name) ? paths.at(name) : name; });
}

}  // namespace detail
}  // namespace imgcache
