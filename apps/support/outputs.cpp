#include "support/outputs.hpp"

#include <algorithm>
#include <filesystem>

#include "io/file_name.hpp"
#include "support/flags.hpp"
#include "support/interrupt.hpp"

namespace imgcache::app {

std::int64_t images_per_step(Shape shape) {
  constexpr std::int64_t most_images = 2048;
  constexpr std::int64_t most_pixels = std::int64_t{1} << 23;
  return std::clamp<std::int64_t>(most_pixels / shape.size(), 1, most_images);
}

StackWriter& Outputs::stack(const std::string& path) {
  claim(path);
  return stacks_.emplace_back(path);
}

detail::OutputFile& Outputs::text(const std::string& path) {
  claim(path);
  return texts_.emplace_back(path);
}

void Outputs::commit_stacks() {
  for (StackWriter& writer : stacks_) writer.commit();
}

void Outputs::commit_texts() {
  for (detail::OutputFile& file : texts_) file.commit();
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
