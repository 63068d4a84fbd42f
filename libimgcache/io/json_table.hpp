#pragma once

#include <memory>

#include "io/text_file.hpp"

namespace imgcache::detail {

/// Whether text starts as a JSON array of objects does.
bool is_json_table(std::string_view text);

/// The same table as CSV, in which the objects are the lines from 2 on. Throws FileError.
std::string json_table_as_csv(const TextFile& file);

}  // namespace imgcache::detail
