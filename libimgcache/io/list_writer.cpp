#include "io/list_writer.hpp"

#include <algorithm>

#include "io/joined_reader.hpp"

namespace imgcache::detail {

ParticleNames::ParticleNames(const ListContent& content) : reader_(content.reader) {
  if (const JoinedReader* joined = as_joined(reader_)) {
    for (std::size_t part = 0; part < joined->parts(); ++part)
      add_input(joined->part(part).path, joined->part(part).list);
  } else {
    add_input(content.path, content.list);
  }
  for (const std::string& file : files_) {
    if (file.find_first_of("\t\r\n") == std::string::npos) continue;
    throw FileError(file, "a list cannot name a file with a tab or a line's end in its path");
  }
}

void ParticleNames::add_input(const std::string& path, std::shared_ptr<const ImageList> list) {
  const Input& input = inputs_.emplace_back(Input{std::move(list), files_.size()});
  if (!input.list) return files_.push_back(path);
  const ListedPaths paths(path);
  for (const std::string_view name : input.list->files()) {
    const auto found = paths.find(name);
    files_.push_back(found.value_or(std::string(name)));
    if (!found) missing_.emplace_back(name);
  }
}

std::pair<const ParticleNames::Input&, std::int64_t> ParticleNames::locate(std::int64_t position) const {
  if (const JoinedReader* joined = as_joined(reader_)) {
    const auto [part, number] = joined->origin(position);
    return {inputs_[part], number};
  }
  return {inputs_[0], inputs_[0].list ? position : reader_->index(position)};
}

std::pair<const std::string&, std::int64_t> ParticleNames::operator()(std::int64_t position) const {
  const auto [input, number] = locate(position);
  if (!input.list) return {files_[input.first_file], number};
  const ListedImage image = input.list->image(number);
  return {files_[input.first_file + image.file], std::max(image.number, 0)};
}

std::pair<const ImageList*, std::int64_t> ParticleNames::listed(std::int64_t position) const {
  const auto [input, number] = locate(position);
  return {input.list.get(), number};
}

bool ParticleNames::has_list(std::string_view format) const {
  return std::ranges::any_of(
      inputs_, [&](const Input& input) { return input.list && input.list->format() == format; });
}

}  // namespace imgcache::detail
