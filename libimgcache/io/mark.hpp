#pragma once

#include <cstdint>
#include <imgcache/core/header.hpp>
#include <optional>
#include <string>
#include <string_view>

// The line by which a file or a dataset says who wrote it, such as "Written by imgcache convert".

namespace imgcache::detail {

struct Mark {
  std::string producer;                ///< empty in the MRC files of release 0.1.0
  std::optional<std::int64_t> counts;  ///< ties class averages to the table of their counts
};

/// In the first image's header, it gives Mark::counts.
constexpr const char* counts_checksum_key = "imgcache_counts_checksum";
/// Holds the mark of a plain HDF5 dataset, or of an EMAN file's root group.
constexpr const char* mark_attribute = "imgcache";

/// At most 80 characters, as an MRC label is.
std::string mark_text(const std::string& producer, const Header& first = {});
/// The same as a line of STAR or LST.
std::string mark_comment(const std::string& producer);

/// Of the first line.
std::optional<Mark> parse_mark(std::string_view text);
/// Of the text of a STAR or LST file.
std::optional<Mark> parse_list_mark(std::string_view text);
/// A STAR file's text without its mark, which a copy must not inherit.
std::string_view without_mark(std::string_view text);

/// Whether `producer` wrote what has this mark.
bool is_by(const std::optional<Mark>& mark, const std::string& producer);
/// The cause for not replacing what `producer` did not write. It starts with "is".
std::string describe_stranger(const std::optional<Mark>& mark, const std::string& producer);
/// What the user of this producer calls WriteOptions::force.
const char* name_of_force(const std::string& producer);

}  // namespace imgcache::detail
