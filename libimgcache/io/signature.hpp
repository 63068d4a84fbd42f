#pragma once

#include <imgcache/core/header.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The line by which a file or a dataset says who wrote it, such as "Written by imgcache convert".

namespace imgcache::detail {

struct Signature {
  std::string producer;                ///< empty in the MRC files of release 0.1.0
  std::optional<std::int64_t> counts;  ///< ties class averages to the table of their counts
};

/// In the first image's header, it gives Signature::counts.
constexpr const char* counts_checksum_key = "imgcache_counts_checksum";
/// Holds the signature of a plain HDF5 dataset, or of an EMAN file's root group.
constexpr const char* signature_attribute = "imgcache";

/// At most 80 characters, as an MRC label is.
std::string signature_text(const std::string& producer, const Header& first = {});
/// The same as a line of STAR or LST.
std::string signature_comment(const std::string& producer);

/// Of the first line.
std::optional<Signature> parse_signature(std::string_view text);
/// Of the text of a STAR or LST file.
std::optional<Signature> parse_list_signature(std::string_view text);
/// A STAR file's text without its signature, which a copy must not inherit.
std::string_view without_signature(std::string_view text);

/// Whether `producer` wrote what has this signature.
bool is_signed_by(const std::optional<Signature>& signature, const std::string& producer);
/// The cause for not replacing what `producer` did not write. It starts with "is".
std::string describe_other_producer(const std::optional<Signature>& signature, const std::string& producer);
/// What the user of this producer calls WriteOptions::force.
const char* name_of_force(const std::string& producer);

/// Of a file in any format, or of "file.h5:/dataset". Nothing if there is none, or if it cannot be read.
std::optional<Signature> read_signature(const std::string& path);

}  // namespace imgcache::detail
