#include "io/output_format.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "io/file/file_name.hpp"

namespace imgcache::detail {
namespace {

constexpr auto output_extensions = std::to_array<std::pair<std::string_view, OutputFormat>>({
    {".hdf", OutputFormat::eman},
    {".h5", OutputFormat::hdf5},
    {".hdf5", OutputFormat::hdf5},
    {".mrc", OutputFormat::mrc},
    {".mrcs", OutputFormat::mrc},
    {".map", OutputFormat::mrc},
    {".st", OutputFormat::mrc},
    {".spi", OutputFormat::spider},
    {".stk", OutputFormat::spider},
    {".tif", OutputFormat::tiff},
    {".tiff", OutputFormat::tiff},
});

}  // namespace

std::optional<OutputFormat> output_format_of(const std::string& path) {
  const std::string wanted = lower_case_extension(split_file_name(path).file);
  for (const auto& [extension, format] : output_extensions) {
    if (extension == wanted) return format;
  }
  return std::nullopt;
}

std::string list_output_extensions() {
  std::string text;
  for (const auto& [extension, format] : output_extensions) {
    if (!text.empty()) text += extension == output_extensions.back().first ? " or " : ", ";
    text += extension;
  }
  return text;
}

}  // namespace imgcache::detail
