#pragma once

#include <string>

#include "core/numbers.hpp"

namespace imgcache::detail {

inline std::string csv_quoted(std::string_view text) {
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// A path as a cell of CSV. One that a spreadsheet would run as a formula or take for a number gains "./",
/// which names the same file.
inline std::string csv_path_cell(std::string path) {
  if (path.find_first_of("=+-@ \t\r\n'") == 0 || to_number<double>(path)) path.insert(0, "./");
  return path.find_first_of(",;|#\"' \t\r\n") == std::string::npos ? path : csv_quoted(path);
}

}  // namespace imgcache::detail
