#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <imgcache/processors/peaks.hpp>
#include <span>
#include <string>

#include "io/output_file.hpp"

namespace imgcache::app {

/// "alpha,tx,ty,mirror", with alpha below 360 also after rounding.
std::string pose_cells(const Pose& pose);
std::string score_cell(double score);

/// Counts the images that have no result.
class Failures {
 public:
  void count(Status status);
  /// Tells how many there were, if any.
  void tell() const;

 private:
  std::int64_t images_ = 0;
  std::int64_t blank_ = 0;
  std::int64_t not_finite_ = 0;
};

/// A CSV file with a row for each image, which goes by its number in its file, as its reference does.
class Table {
 public:
  /// Volumes gain a last column, dz.
  static Table of_peaks(detail::OutputFile& file, Stack references);

  void append(const Stack& images, std::span<const Match> matches);

  void tell_failures() const { failures_.tell(); }

 private:
  Table(detail::OutputFile& file, Stack references);

  detail::OutputFile* file_;
  Stack references_;
  Failures failures_;
};

}  // namespace imgcache::app
