#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace imgcache::app {

/// The table for the counts of averages whose format has no headers: "a.counts.csv" for "a.mrcs".
std::string counts_table_beside(const std::string& averages);

/// The particles in each of a file's images, from the table that align or classify wrote beside it. Empty
/// if there is none. Throws FileError if it is damaged, or is not about so many images.
std::vector<std::int64_t> read_class_counts(const std::string& averages, std::int64_t images);

}  // namespace imgcache::app
