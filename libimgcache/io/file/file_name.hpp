#pragma once

#include <string>
#include <vector>

namespace imgcache::detail {

/// The two parts of "file.h5:/dataset".
struct FileName {
  std::string file;
  std::string dataset;  ///< empty if none is named
};

/// A name that exists as it stands is never split.
FileName split_file_name(const std::string& path);

/// "a.h5:/group/images" for "folder/a.h5:/group/images".
std::string name_without_folder(const std::string& path);

/// {"group", "images"} for "/group//images".
std::vector<std::string> split_object_name(const std::string& name);

/// ".mrcs" for "Stack.MRCS".
std::string lower_case_extension(const std::string& path);

}  // namespace imgcache::detail
