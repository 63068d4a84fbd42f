#pragma once

#include <functional>
#include <optional>
#include <string>

#include "run/run.hpp"

namespace imgcache::jobs {

/// Where the pixels go: to the output, or beside it if it is a list, in the format of the list's program.
std::string stack_path(const std::string& output);

/// That path, if the job's `output` is a list.
template <class Job>
std::vector<std::string> stack_beside(const Job& job) {
  const std::string stack = stack_path(job.output);
  return stack == job.output ? std::vector<std::string>() : std::vector{stack};
}

/// Writes an input's images as they are, and advances the run.
void copy_pixels(const Input& input, StackWriter& writer, Run& run);

/// The output of a job that writes one image for each of its input's: a stack, or a STAR or LST file with a
/// stack beside it.
class CopyOutput {
 public:
  using HeaderAt = std::function<Header(std::int64_t position)>;

  /// Refuses what is in the way, and opens the stack.
  CopyOutput(Run& run, const Input& input, std::string path);

  StackWriter& pixels() const { return *pixels_; }
  bool is_list() const { return stack_ != path_; }
  /// Whether describe() asks for any. EMAN HDF holds every header, so they need not be read twice.
  bool needs_headers() const;

  /// Writes the list, if there is one, and notes what the output cannot hold. `header_at` counts the written
  /// images. They have a `new_shape` if they are not plain copies.
  void describe(const HeaderAt& header_at, std::optional<Shape> new_shape = std::nullopt);

 private:
  Run* run_;
  const Input* input_;
  std::string path_;
  std::string stack_;
  StackWriter* pixels_ = nullptr;
};

}  // namespace imgcache::jobs
