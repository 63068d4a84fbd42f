#pragma once

#include <optional>
#include <string>

namespace imgcache::detail {

/// The formats that images are written in.
enum class OutputFormat { eman, hdf5, mrc, spider, tiff };

/// By the extension, in any letter case. `path` may name a dataset.
std::optional<OutputFormat> output_format_of(const std::string& path);

/// ".hdf, .h5, ... or .tiff".
std::string list_output_extensions();

}  // namespace imgcache::detail
