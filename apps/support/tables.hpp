#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <imgcache/processors/peaks.hpp>
#include <span>
#include <string>

#include "io/output_file.hpp"
#include "support/input.hpp"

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
  std::int64_t unreadable_ = 0;
};

/// The cells that say which image a row of CSV is about: its number first and, if there are several inputs,
/// its file and its index there last.
class ImageCells {
 public:
  /// Without a reader, positions are numbers.
  explicit ImageCells(const detail::Reader* images) : images_(images) {}

  /// The header's line, with `columns` between those cells.
  std::string header(std::string_view columns) const;
  /// The line of the image at this position in the file.
  std::string line(std::int64_t position, std::string_view cells) const;

 private:
  const detail::Reader* images_;
};

/// A CSV file with a row for each image, which goes by its number in its file, as its reference does.
class Table {
 public:
  /// Volumes gain a column, dz.
  static Table of_peaks(detail::OutputFile& file, const Input& images, Stack references);

  /// `first_position` is in the images' file.
  void append(std::int64_t first_position, std::span<const Match> matches);

  void tell_failures() const { failures_.tell(); }

 private:
  Table(detail::OutputFile& file, const Input& images, Stack references);

  detail::OutputFile* file_;
  ImageCells images_;
  Stack references_;
  Failures failures_;
};

}  // namespace imgcache::app
