#include "support/outputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "io/file_name.hpp"
#include "support/flags.hpp"
#include "support/interrupt.hpp"

namespace imgcache::app {
namespace {

/// Those of images, and `others`.
void refuse_extensions(const std::string& path, const std::string& formats,
                       std::vector<std::string> others = {}) {
  others.insert(others.end(), {".h5", ".hdf5", ".hdf", ".mrc", ".mrcs", ".map", ".st"});
  const std::string extension = detail::lower_case_extension(detail::split_file_name(path).file);
  if (std::ranges::count(others, extension) > 0) {
    throw UsageError(path + ": this output is " + formats + ", not " + extension);
  }
}

}  // namespace

std::int64_t images_per_step(Shape shape) {
  constexpr std::int64_t most_images = 2048;
  constexpr std::int64_t most_pixels = std::int64_t{1} << 23;
  return std::clamp<std::int64_t>(most_pixels / shape.size(), 1, most_images);
}

Outputs::~Outputs() {
  stacks_.clear();  // with their temporary files
  texts_.clear();
  for (const std::string& path : new_folders_) rmdir(path.c_str());
}

void Outputs::folder(const std::string& path) {
  defer_interrupts();
  std::filesystem::path part;
  for (const auto& name : std::filesystem::path(path)) {
    part /= name;
    std::error_code failure;
    if (std::filesystem::create_directory(part, failure)) new_folders_.insert(new_folders_.begin(), part);
    if (failure) throw FileError(path, "cannot make the folder: " + failure.message());
  }
}

StackWriter& Outputs::stack(const std::string& path) {
  claim(path);
  return stacks_.emplace_back(path, options_);
}

detail::OutputFile& Outputs::text(const std::string& path) {
  claim(path);
  detail::OutputFile& file = texts_.emplace_back(path);
  refuse_extensions(path, "CSV or JSON", {".star", ".lst"});
  return file;
}

detail::OutputFile& Outputs::poses(const std::string& path) {
  claim(path);
  detail::OutputFile& file = texts_.emplace_back(path);
  refuse_extensions(path, "CSV, STAR or LST");
  return file;
}

void Outputs::flush_stacks() {
  for (StackWriter& writer : stacks_) writer.flush();
}

void Outputs::commit() {
  flush_stacks();
  for (detail::OutputFile& file : texts_) file.flush();
  for (StackWriter& writer : stacks_) writer.commit();
  for (detail::OutputFile& file : texts_) file.commit();
  new_folders_.clear();
}

void Outputs::claim(const std::string& path) {
  defer_interrupts();
  const auto name = std::filesystem::absolute(detail::split_file_name(path).file);
  std::error_code unresolved;  // opening the file reports the cause
  const auto file = std::filesystem::weakly_canonical(name, unresolved);
  if (!unresolved && !files_.insert(file.string()).second) {
    throw UsageError(path + ": named for two outputs");
  }
}

}  // namespace imgcache::app
