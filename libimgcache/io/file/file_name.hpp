#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace imgcache::detail {

/// The parts of "file.h5:/dataset", "file.h5:/dataset[::2]" or "file.tif[::2]".
struct FileName {
  std::string file;
  /// With the slice, as only the file can tell that from the end of a name. Empty if there is neither.
  std::string dataset;
};

/// A name that exists as it stands is never split.
FileName split_file_name(const std::string& path);

/// "[::2]" for "/dataset[::2]"; empty if there are no brackets at the end.
std::string_view slice_in(std::string_view dataset);
/// The rest, "/dataset", unless the brackets hold more than a slice can.
std::string without_slice(std::string_view dataset);

/// "a.h5:/group/images" for "folder/a.h5:/group/images".
std::string name_without_folder(const std::string& path);

/// {"group", "images"} for "/group//images".
std::vector<std::string> split_object_name(const std::string& name);

/// "a.h5.group.images" for the dataset "/group/images" of "a.h5": the start of a name for a file beside it.
std::string flat_name(const FileName& name);

/// ".mrcs" for "Stack.MRCS".
std::string lower_case_extension(const std::string& path);

}  // namespace imgcache::detail
