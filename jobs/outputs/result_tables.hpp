#pragma once

#include <cstdint>
#include <imgcache/core/pose.hpp>
#include <imgcache/processors/drift.hpp>
#include <imgcache/processors/peaks.hpp>
#include <span>
#include <string>

#include "run/input.hpp"
#include "tables/image_table.hpp"

namespace imgcache::jobs {

using Cells = detail::ImageTable::Cells;

/// A reference's number, and alpha, tx, ty and mirror, with alpha below 360 also after rounding.
Cells pose_cells(std::int64_t reference, const Pose& pose);
std::string score_cell(double score);

/// The table of `ccf --peaks`. References go by their numbers in their file, and volumes gain a column, dz.
class PeaksTable {
 public:
  PeaksTable(detail::TextOutput& file, const Input& images, Stack references);

  /// `first_position` is in the images' file.
  void append(std::int64_t first_position, std::span<const Match> matches);
  void finish() { table_.finish(); }

 private:
  Stack references_;
  detail::ImageTable table_;
};

/// The table of `register --shifts`. Volumes gain a column, dz.
class DriftTable {
 public:
  DriftTable(detail::TextOutput& file, const Input& images);

  /// `position` is in the images' file.
  void add(std::int64_t position, const Drift& drift);
  void finish() { table_.finish(); }

 private:
  bool has_z_;
  detail::ImageTable table_;
};

}  // namespace imgcache::jobs
