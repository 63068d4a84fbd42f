#pragma once

#include <cstdint>
#include <imgcache/processors/align.hpp>
#include <imgcache/processors/peaks.hpp>
#include <span>
#include <string>

#include "io/output_file.hpp"

namespace imgcache::app {

/// "alpha,tx,ty,mirror", with alpha below 360 also after rounding.
std::string pose_cells(const Pose& pose);

/// A CSV file with a row for each image, which goes by its number in its file, as its reference does.
class Table {
 public:
  static Table of_poses(detail::OutputFile& file, Stack references);
  /// Volumes gain a last column, dz.
  static Table of_peaks(detail::OutputFile& file, Stack references);

  void append(const Stack& images, std::span<const Alignment> alignments);
  void append(const Stack& images, std::span<const Match> matches);

  /// Tells how many rows have no result, if any.
  void tell_failures() const;

 private:
  Table(detail::OutputFile& file, Stack references, const std::string& columns);
  /// Returns "image,reference", and counts the row.
  std::string begin_row(std::int64_t image, std::int64_t reference, Status status);

  detail::OutputFile* file_;
  Stack references_;
  std::int64_t rows_ = 0;
  std::int64_t blank_ = 0;
  std::int64_t not_finite_ = 0;
};

}  // namespace imgcache::app
