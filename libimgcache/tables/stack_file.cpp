#include <imgcache/core/error.hpp>
#include <imgcache/io/stack_file.hpp>

#include "io/open_stack.hpp"
#include "tables/named_files.hpp"

namespace imgcache {

StackFile::StackFile(const std::vector<std::string>& paths, const OpenOptions& options)
    : file_(std::make_shared<detail::OpenFile>(paths, options)) {}

const FileInfo& StackFile::info() const { return file_->reader().info(); }

std::vector<StackFile::Part> StackFile::parts() const {
  std::vector<Part> parts;
  for (const detail::StackPart& part : parts_of(file_->reader(), file_->path()))
    parts.push_back({part.first, part.tiff_rows});
  return parts;
}

Stack StackFile::stack(Cache& cache) const { return file_->stack_that_warns(cache); }

std::vector<std::string> StackFile::skipped() const { return file_->reader().skipped_stacks(); }

bool StackFile::unreadable(std::int64_t index) const {
  const auto position = index < 0 ? std::nullopt : detail::position_of_number(file_->reader(), index);
  if (!position) throw InvalidArgument(file_->path() + " has no image " + std::to_string(index));
  return file_->reader().unreadable(*position);
}

}  // namespace imgcache
