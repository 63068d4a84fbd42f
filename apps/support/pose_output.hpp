#pragma once

#include <cstdint>
#include <imgcache/processors/align.hpp>
#include <memory>
#include <span>
#include <string>

#include "io/list_writer.hpp"
#include "support/run.hpp"
#include "support/tables.hpp"

namespace imgcache::app {

enum class PoseFormat { csv, star, lst };

/// By the extension; CSV unless that is .star or .lst.
PoseFormat pose_format(const std::string& path);

/// What a list needs in order to name the images of this file.
detail::ListContent list_content(const detail::OpenFile& particles);

/// The columns of CSV that follow `image`, and their cells.
constexpr std::string_view assignment_columns = "reference,alpha,tx,ty,mirror,score,status";
std::string assignment_cells(const detail::Assignment& assignment);

/// A table of poses, as CSV, STAR or LST.
class PoseOutput {
 public:
  /// CSV needs none of `content`. With `references`, it gives their numbers in place of their positions.
  PoseOutput(Run& run, const std::string& path, const detail::ListContent& content,
             const detail::Reader* references = nullptr);

  /// `position` is in the particles' file. A row that failed is left out of STAR and LST.
  void add(std::int64_t position, const Alignment& alignment);
  void add(std::int64_t position, const detail::Assignment& assignment);

  void finish();

 private:
  detail::OutputFile* file_;
  std::unique_ptr<detail::ListWriter> list_;  ///< null for CSV
  ImageCells particles_;
  const detail::Reader* references_;
  std::int64_t left_out_ = 0;
};

}  // namespace imgcache::app
