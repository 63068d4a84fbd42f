#include "tables/list_writer.hpp"

#include <algorithm>
#include <filesystem>

#include "core/magnification.hpp"
#include "io/cut_images.hpp"
#include "io/lists/joined_reader.hpp"

namespace imgcache::detail {

std::optional<double> ListContent::pixel_size() const {
  return overrides.pixel_size || reader == nullptr ? overrides.pixel_size : reader->info().pixel_size;
}

double ListContent::magnification(std::int64_t particle, std::int64_t reference) const {
  const auto stored = reader->optics(particle).pixel_size();
  return fit_references({references->info().shape, references->optics(reference).pixel_size()},
                        {reader->info().shape, overrides.pixel_size ? overrides.pixel_size : stored}, stored,
                        overrides.pixel_size.has_value())
      .magnification;
}

void ListWriter::count_correction(CtfCorrection correction) {
  any_flipped_ |= correction == CtfCorrection::phase_flipped;
  any_raw_ |= correction == CtfCorrection::none;
}

std::optional<std::string> ListWriter::advice() const {
  if (!any_flipped_) return std::nullopt;
  return std::string(any_raw_ ? "some of its particles" : "its particles") +
         " are phase-flipped, which RELION does not read from the file; " +
         (any_raw_ ? "refine those apart, and " : "") + "give relion_refine --ctf_phase_flipped";
}

std::string home_remark_for(const ListedPaths& output, const std::vector<std::string>& names,
                            bool unwritten) {
  for (const std::string& name : names) {
    if (name.find_first_of("\t\r\n") == std::string::npos) continue;
    throw FileError(name, "a list cannot name a file with a tab or a line's end in its path");
  }
  const auto folder = output.home_for(names, unwritten);
  return folder && folder->find_first_of("]\r\n") == std::string::npos ? format_remark(home_remark, *folder)
                                                                       : "";
}

ParticleNames::ParticleNames(const ListContent& content, const std::string& list_path)
    : reader_(content.reader), copies_(content.new_stack.has_value()) {
  const ListedPaths output(list_path);
  if (const JoinedReader* joined = as_joined(reader_)) {
    for (std::size_t part = 0; part < joined->parts(); ++part)
      add_input(joined->part(part).path, joined->part(part).list, output);
  } else {
    add_input(content.path, content.list, output);
  }
  if (content.new_stack) {
    files_ = {*content.new_stack};
    missing_.clear();
  }
  home_ = home_remark_for(output, files_, copies_);
  // The micrographs of boxes must be found again too.
  if (home_.empty() && as_cut(reader_) != nullptr)
    home_ = home_remark_for(output, reader_->linked_files(), false);
}

void ParticleNames::add_input(const std::string& path, std::shared_ptr<const ImageList> list,
                              const ListedPaths& output) {
  const Input& input = inputs_.emplace_back(Input{std::move(list), files_.size()});
  if (!input.list) return files_.push_back(path);
  const ListedPaths paths = input.list->paths();
  for (const std::string_view name : input.list->files()) {
    const auto found = paths.find(name);
    files_.push_back(found ? output.list_name(name, *found) : std::string(name));
    if (!found) missing_.emplace_back(name);
  }
}

std::vector<const ImageList*> ParticleNames::lists() const {
  std::vector<const ImageList*> lists;
  for (const Input& input : inputs_) {
    if (input.list) lists.push_back(input.list.get());
  }
  return lists;
}

std::pair<const ParticleNames::Input&, std::int64_t> ParticleNames::locate(std::int64_t position) const {
  if (const JoinedReader* joined = as_joined(reader_)) {
    const auto [part, number] = joined->origin(position);
    return {inputs_[part], number};
  }
  return {inputs_[0], inputs_[0].list ? position : reader_->index(position)};
}

std::pair<const std::string&, std::int64_t> ParticleNames::operator()(std::int64_t position,
                                                                      std::int64_t row) const {
  if (copies_) return {files_[0], row};
  const auto [input, number] = locate(position);
  if (!input.list) return {files_[input.first_file], number};
  const ListedImage image = input.list->image(number);
  return {files_[input.first_file + image.file], std::max(image.number, 0)};
}

std::pair<const ImageList*, std::int64_t> ParticleNames::listed(std::int64_t position) const {
  const auto [input, number] = locate(position);
  return {input.list.get(), number};
}

}  // namespace imgcache::detail
