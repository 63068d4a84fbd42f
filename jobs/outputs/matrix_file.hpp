#pragma once

#include <cstdint>
#include <imgcache/processors/peaks.hpp>
#include <optional>
#include <string>

#include "outputs/result_tables.hpp"
#include "run/run.hpp"

namespace imgcache::jobs {

/// The output of `ccf --matrix`, with a row for each image: a line of CSV, or a 1D image of a stack.
class MatrixFile {
 public:
  /// The extension chooses the format.
  MatrixFile(Run& run, const std::string& path, const Input& images, const Stack& references);

  /// How many rows to compute at a time, so that many references do not fill the memory.
  std::int64_t rows_per_step() const;

  /// `first_position` is in the images' file.
  void append(std::int64_t first_position, const ScoreMatrix& matrix);

  void finish();

 private:
  Cache& cache_;
  std::int64_t columns_;
  std::optional<detail::ImageTable> table_;
  StackWriter* stack_ = nullptr;
};

}  // namespace imgcache::jobs
