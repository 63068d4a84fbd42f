#pragma once

#include <cstdint>
#include <imgcache/processors/align.hpp>
#include <memory>
#include <optional>
#include <string>

#include "outputs/result_tables.hpp"
#include "run/run.hpp"
#include "tables/list_writer.hpp"

namespace imgcache::jobs {

enum class PoseFormat { csv, star, lst };

/// By the extension. Any table that is no list counts as CSV.
PoseFormat pose_format(const std::string& path);

/// What a list needs in order to name the images of this file.
detail::ListContent list_content(const detail::OpenFile& particles);

/// The columns of CSV that follow `image`, and their cells.
constexpr std::string_view assignment_columns = "reference,alpha,tx,ty,mirror,score,status";
/// It comes after those that name the file, so that all others are where align has them.
constexpr std::string_view probability_column = "probability";
Cells assignment_cells(const detail::Assignment& assignment, bool with_probability);

/// A table of poses, as CSV, STAR or LST.
class PoseOutput {
 public:
  /// CSV needs the reader of `content`.
  PoseOutput(Run& run, const std::string& path, detail::ListContent content);
  /// Into a file that the run has opened.
  PoseOutput(Run& run, detail::TextOutput& file, detail::ListContent content);

  /// `position` is in the particles' file. A row without a pose is left out of STAR and LST.
  void add(std::int64_t position, const Alignment& alignment);
  /// Its reference goes by its number, not by its position.
  void add(std::int64_t position, const detail::Assignment& assignment);

  void finish();

 private:
  Run* run_;
  std::string path_;
  const detail::Reader* references_;
  bool probabilities_;
  std::optional<detail::ImageTable> table_;
  std::unique_ptr<detail::ListWriter> list_;
  std::int64_t left_out_ = 0;
};

}  // namespace imgcache::jobs
