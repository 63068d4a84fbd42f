#include "io/hdf5/links.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "io/file/limits.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

/// As in HDF5, but the working folder comes last: what lies there is less likely to be meant.
std::vector<fs::path> places_to_look(const fs::path& from, fs::path name, const char* variable) {
  std::vector<fs::path> places;
  if (name.is_absolute()) {
    places.push_back(name);
    name = name.filename();  // the files may have been moved together
  }
  const char* prefixes = std::getenv(variable);
  std::istringstream list(prefixes != nullptr ? prefixes : "");
  for (std::string prefix; std::getline(list, prefix, ':');) {
    constexpr std::string_view origin = "${ORIGIN}";
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), from.parent_path());
    places.push_back(prefix / name);
  }
  std::error_code ignored;
  places.push_back(from.parent_path() / name);
  places.push_back(fs::weakly_canonical(from, ignored).parent_path() / name);
  places.push_back(name);
  return places;
}

Hdf5Object root_of(const std::shared_ptr<const Hdf5Input>& file) {
  return {file, Hdf5Id(H5Gopen2(file->id(), "/", H5P_DEFAULT))};
}

}  // namespace

Hdf5Object Hdf5Links::follow(const std::shared_ptr<const Hdf5Input>& file, const std::string& name) {
  int links = 0;
  return descend(root_of(file), name, links);
}

Hdf5Object Hdf5Links::descend(Hdf5Object object, const std::string& path, int& links) {
  for (const std::string& name : split_object_name(path)) {
    if (!object.is_group() || checked(H5Lexists(object.id, name.c_str(), H5P_DEFAULT)) == 0) return {};
    H5L_info_t link{};
    checked(H5Lget_info(object.id, name.c_str(), &link, H5P_DEFAULT));
    object = link.type == H5L_TYPE_HARD ? Hdf5Object{object.file, open_object(object.id, name)}
                                        : follow_link(object, name, link, links);
  }
  return object;
}

Hdf5Object Hdf5Links::follow_link(const Hdf5Object& group, const std::string& name, const H5L_info_t& link,
                                  int& links) {
  if (++links > limits::link_depth) {
    throw Error(fmt::format("the link {} is part of a cycle, or of a chain of more than {} links", name,
                            limits::link_depth));
  }
  if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL)
    throw Error(fmt::format("the link {} is of an unknown kind", name));
  std::string value(link.u.val_size + 1, '\0');
  checked(H5Lget_val(group.id, name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT));

  const char* target = value.c_str();
  Hdf5Object start;
  if (link.type == H5L_TYPE_EXTERNAL) {
    const char* file = nullptr;
    checked(H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &target));
    start = root_of(open_hdf5(group.file->absolute_path(), file, "HDF5_EXT_PREFIX"));
  } else {
    start = {group.file, Hdf5Id(H5Gopen2(group.id, *target == '/' ? "/" : ".", H5P_DEFAULT))};
  }
  const std::string file = start.file->path();
  Hdf5Object found = descend(std::move(start), target, links);
  if (!found.id.is_valid())
    throw Error(fmt::format("the link {} leads to {}:{}, which is missing", name, file, target));
  return found;
}

std::unique_ptr<InputFile> Hdf5Links::open_file(const std::string& from, const std::string& name,
                                                const char* variable) {
  for (const fs::path& place : places_to_look(from, name, variable)) {
    std::error_code ignored;
    if (!fs::exists(place, ignored)) continue;
    auto file = std::make_unique<InputFile>(fs::absolute(place));
    files_.try_emplace(file->path(), file->identity());
    return file;
  }
  throw Error(fmt::format("needs the file {}, which is missing", name));
}

std::shared_ptr<const Hdf5Input> Hdf5Links::open_hdf5(const std::string& from, const std::string& name,
                                                      const char* variable) {
  auto file = open_file(from, name, variable);
  if (!is_hdf5(*file)) throw FileError(file->path(), "is not an HDF5 file");
  return std::make_shared<Hdf5Input>(std::move(file));
}

std::vector<std::string> Hdf5Links::files() const {
  std::vector<std::string> paths;
  for (const auto& [path, in_use] : files_) paths.push_back(path);
  return paths;
}

}  // namespace imgcache::detail
