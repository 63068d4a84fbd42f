#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"
#include "tables/table_state.hpp"

namespace imgcache {
namespace {

using detail::ColumnState;
using detail::to_number;

std::optional<double> number_in_cell(std::string_view cell) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (const auto number = to_number<double>(cell)) return number;
  if (detail::equal_ignoring_case(cell, "inf")) return infinity;
  return detail::equal_ignoring_case(cell, "-inf") ? std::optional(-infinity) : std::nullopt;
}

/// Digits that are a name, as in "007", or that no integer holds.
bool is_identifier(std::string_view cell) {
  if (cell.find_first_not_of("0123456789") != std::string_view::npos) return false;
  return (cell.size() > 1 && cell[0] == '0') || !to_number<std::int64_t>(cell);
}

bool is_json_cell(std::string_view cell) {
  return cell == "true" || cell == "false" || (cell.find_first_of("[{") == 0 && nlohmann::json::accept(cell));
}

template <class Value, class Spell>
std::shared_ptr<const ColumnState> spell_cells(const std::vector<Value>& values, Column::Type type,
                                               Spell spell) {
  ColumnState cells{type};
  cells.ends.reserve(values.size());
  for (const Value& value : values) cells.add(spell(value));
  return std::make_shared<const ColumnState>(std::move(cells));
}

/// With a decimal point, so that it is read back as a real.
std::string spell_real(double value) {
  if (std::isnan(value)) return "";
  std::string text = fmt::format("{}", value + 0.0);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

Column::Column(const std::vector<std::int64_t>& values)
    : state_(spell_cells(values, Type::integer, [](std::int64_t value) { return std::to_string(value); })) {}

Column::Column(const std::vector<double>& values) : state_(spell_cells(values, Type::real, spell_real)) {}

Column::Column(const std::vector<std::string>& values)
    : state_(spell_cells(values, Type::text, [](std::string_view value) { return value; })) {}

Column::Type Column::type() const { return state_->type; }

std::int64_t Column::size() const { return std::ssize(state_->ends); }

std::string_view Column::text(std::int64_t row) const {
  if (row < 0 || row >= size())
    throw InvalidArgument(fmt::format("there is no row {} in a table of {}", row, size()));
  return (*state_)[row];
}

double Column::number(std::int64_t row) const {
  const std::string_view cell = text(row);
  if (const auto value = number_in_cell(cell)) return *value;
  if (detail::is_missing_cell(cell)) return std::numeric_limits<double>::quiet_NaN();
  throw InvalidArgument(fmt::format("row {} has {}, which is not a number", row, detail::excerpt(cell)));
}

std::vector<std::string> Column::texts() const {
  std::vector<std::string> values(size());
  for (std::int64_t row = 0; row < size(); ++row) values[row] = text(row);
  return values;
}

std::vector<double> Column::numbers() const {
  std::vector<double> values(size());
  for (std::int64_t row = 0; row < size(); ++row) values[row] = number(row);
  return values;
}

std::vector<std::int64_t> Column::integers() const {
  std::vector<std::int64_t> values(size());
  for (std::int64_t row = 0; row < size(); ++row) {
    const auto whole = to_number<std::int64_t>(text(row));
    const double real = whole ? 0 : number(row);
    if (real != std::floor(real) || std::abs(real) > 0x1p53)
      throw InvalidArgument(
          fmt::format("row {} has {}, which is not a whole number", row, detail::excerpt(text(row))));
    values[row] = whole.value_or(static_cast<std::int64_t>(real));
  }
  return values;
}

namespace detail {

Column make_column(ColumnState cells, Column::Type type) {
  cells.type = type;
  return Internals::make<Column>(std::make_shared<const ColumnState>(std::move(cells)));
}

Column infer_column(ColumnState cells) {
  bool integers = true;
  bool reals = true;
  bool all_json = true;
  bool any_number = false;
  for (std::size_t row = 0; row < cells.ends.size() && (reals || all_json); ++row) {
    const std::string_view cell = cells[row];
    const bool whole = to_number<std::int64_t>(cell).has_value();
    const bool number = reals && (whole || number_in_cell(cell)) && !is_identifier(cell);
    any_number = any_number || number || equal_ignoring_case(cell, "nan");
    integers = integers && number && whole;
    reals = reals && (number || is_missing_cell(cell));
    all_json = all_json && (cell.empty() || is_json_cell(cell));
  }
  using enum Column::Type;
  const bool is_real = reals && (any_number || cells.characters.empty());
  return make_column(std::move(cells), integers ? integer : is_real ? real : all_json ? json : text);
}

Column select_cells(const Column& column, const std::vector<std::int64_t>& rows) {
  ColumnState cells;
  cells.ends.reserve(rows.size());
  for (const std::int64_t row : rows) cells.add(column.text(row));
  return make_column(std::move(cells), column.type());
}

Column repeat_cell(std::string_view cell, std::int64_t count) {
  ColumnState cells;
  for (std::int64_t row = 0; row < count; ++row) cells.add(cell);
  return infer_column(std::move(cells));
}

bool is_missing_cell(std::string_view cell) {
  constexpr std::array words = {"", "nan", "-nan", "NA", "<NA>", "None"};
  return std::ranges::any_of(words, [&](const char* word) { return equal_ignoring_case(cell, word); });
}

std::string cell_as_json(const Column& column, std::int64_t row) {
  const std::string_view cell = column.text(row);
  if (cell.empty() || column.type() == Column::Type::json) return std::string(cell);
  if (column.type() == Column::Type::text)
    return nlohmann::json(cell).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  if (const auto whole = to_number<std::int64_t>(cell)) return std::to_string(*whole);
  const double value = column.number(row);
  return std::isfinite(value) ? spell_real(value) : "";
}

}  // namespace detail
}  // namespace imgcache
