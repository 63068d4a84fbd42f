#include "io/file/file_name.hpp"

#include <cctype>
#include <filesystem>
#include <sstream>

namespace imgcache::detail {

FileName split_file_name(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return {path, ""};
  for (auto colon = path.find(':'); colon != std::string::npos; colon = path.find(':', colon + 1)) {
    const std::string file = path.substr(0, colon);
    const std::string extension = lower_case_extension(file);
    if (extension == ".h5" || extension == ".hdf5" ||
        (path[colon + 1] == '/' &&
         (extension == ".hdf" || std::filesystem::is_regular_file(file, ignored)))) {
      // "file.h5:", as from an empty shell variable, must not stand for the whole file.
      return {file, colon + 1 < path.size() ? path.substr(colon + 1) : "/"};
    }
  }
  const std::string slice(slice_in(path));
  const std::string file = path.substr(0, path.size() - slice.size());
  if (!file.empty() && (file == without_slice(path) || std::filesystem::is_regular_file(file, ignored)))
    return {file, slice};
  return {path, ""};
}

std::string_view slice_in(std::string_view dataset) {
  const auto start = dataset.rfind('[');
  return dataset.ends_with(']') && start != std::string_view::npos ? dataset.substr(start) : "";
}

std::string without_slice(std::string_view dataset) {
  const std::string_view slice = slice_in(dataset);
  const bool has_only_numbers = slice.find_first_not_of("[]0123456789:,.+- ") == std::string::npos;
  return std::string(dataset.substr(0, dataset.size() - (has_only_numbers ? slice.size() : 0)));
}

std::string name_without_folder(const std::string& path) {
  const auto [file, dataset] = split_file_name(path);
  return std::filesystem::path(file).filename().string() + (dataset == slice_in(dataset) ? "" : ":") +
         dataset;
}

std::vector<std::string> split_object_name(const std::string& name) {
  std::vector<std::string> parts;
  std::istringstream text(name);
  for (std::string part; std::getline(text, part, '/');) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

std::string flat_name(const FileName& name) {
  std::string flat = name.file;
  for (const std::string& part : split_object_name(name.dataset)) flat += "." + part;
  return flat;
}

std::string lower_case_extension(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace imgcache::detail
