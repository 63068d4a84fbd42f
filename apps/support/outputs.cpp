#include "support/outputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "io/eman_layout.hpp"
#include "io/file_name.hpp"
#include "io/output_format.hpp"
#include "support/flags.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

/// Those of images, and `others`.
void refuse_extensions(const std::string& path, const std::string& formats,
                       const std::vector<std::string>& others = {}) {
  const std::string extension = detail::lower_case_extension(detail::split_file_name(path).file);
  if (detail::output_format_of(path) || std::ranges::count(others, extension) > 0) {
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
  // Adding to a file is the commit that needs most room, so it should fail before any other is done.
  const bool adds = !detail::split_file_name(path).dataset.empty();
  return stacks_.emplace(adds ? stacks_.begin() : stacks_.end(), path, StackWriter(path, options_))->second;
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

detail::OutputFile& Outputs::document(const std::string& path, const std::string& extension) {
  if (const std::string given = detail::lower_case_extension(path); !given.empty() && given != extension)
    throw UsageError(path + ": this output is " + extension + ", not " + given);
  claim(path);
  return texts_.emplace_back(path);
}

void Outputs::flush_stacks() {
  for (auto& [path, writer] : stacks_) writer.flush();
}

void Outputs::commit() {
  flush_stacks();
  for (detail::OutputFile& file : texts_) file.flush();
  for (auto& [path, writer] : stacks_) {
    writer.commit();
    if (writer.size() > detail::eman::most_images && detail::lower_case_extension(path) == ".hdf") {
      tell("warning: " + path + ": EMAN2 cannot read 2^20 images or more in one file; for it, use .mrcs");
    }
  }
  for (detail::OutputFile& file : texts_) file.commit();
  new_folders_.clear();
}

void Outputs::claim(const std::string& path) {
  defer_interrupts();
  const detail::FileName name = detail::split_file_name(path);
  std::error_code unresolved;  // opening the file reports the cause
  const auto file = std::filesystem::weakly_canonical(std::filesystem::absolute(name.file), unresolved);
  if (unresolved) return;
  const std::vector<std::string> dataset = detail::split_object_name(name.dataset);
  for (auto [other, end] = claims_.equal_range(file); other != end; ++other) {
    const auto [ours, theirs] = std::ranges::mismatch(dataset, other->second);
    const bool one_holds_the_other = ours == dataset.end() || theirs == other->second.end();
    if (one_holds_the_other) throw UsageError(path + ": named for two outputs");
  }
  claims_.emplace(file, dataset);
}

}  // namespace imgcache::app
