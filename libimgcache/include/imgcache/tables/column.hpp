#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace imgcache {
namespace detail {
struct ColumnState;
struct Internals;
}  // namespace detail

/// The cells of one column of a Table. Each keeps its spelling, so "007" and "0.50" are written as they were
/// read. It never changes, so it is cheap to copy and threads may share it.
/// A row out of range throws InvalidArgument, as does a cell that is not of the kind asked for.
class Column {
 public:
  enum class Type {
    integer,
    real,  ///< also whole numbers of which some are missing
    text,
    json,  ///< true and false, lists and objects, as in EMAN's lists
  };

  // NOLINTBEGIN(google-explicit-constructor): table.set("name", values)
  Column(const std::vector<std::int64_t>& values);
  template <std::integral T>
  Column(const std::vector<T>& values) : Column(std::vector<std::int64_t>(values.begin(), values.end())) {}
  /// NaN is a missing value.
  Column(const std::vector<double>& values);
  Column(const std::vector<std::string>& values);
  // NOLINTEND(google-explicit-constructor)
  Column(const Column&) = default;
  Column& operator=(const Column&) & = default;
  ~Column() = default;

  Type type() const;
  std::int64_t size() const;

  /// Of any type. It lives as long as the column or a copy of it.
  std::string_view text(std::int64_t row) const;
  /// NaN if the cell is empty, or says NA, NaN or None.
  double number(std::int64_t row) const;

  std::vector<std::string> texts() const;
  std::vector<double> numbers() const;
  std::vector<std::int64_t> integers() const;

 private:
  friend struct detail::Internals;
  explicit Column(std::shared_ptr<const detail::ColumnState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::ColumnState> state_;
};

}  // namespace imgcache
