#include "io/list_writer.hpp"

#include <algorithm>

namespace imgcache::detail {

ParticleNames::ParticleNames(const ListContent& content) : reader_(content.reader), list_(content.list) {
  if (list_) {
    const ListedPaths paths(content.path);
    for (const std::string_view name : list_->files()) {
      const auto found = paths.find(name);
      files_.push_back(found.value_or(std::string(name)));
      if (!found) missing_.emplace_back(name);
    }
  } else {
    files_.push_back(content.path);
  }
  for (const std::string& file : files_) {
    if (file.find_first_of("\t\r\n") == std::string::npos) continue;
    throw FileError(file, "a list cannot name a file with a tab or a line's end in its path");
  }
}

std::pair<const std::string&, std::int64_t> ParticleNames::operator()(std::int64_t position) const {
  if (!list_) return {files_[0], reader_->index(position)};
  return {files_[list_->image(position).file], std::max(list_->image(position).number, 0)};
}

}  // namespace imgcache::detail
