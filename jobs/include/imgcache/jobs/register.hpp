#pragma once

#include <imgcache/jobs/run.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache register`: aligns a series of 2D or 3D images to itself. Any one output is enough.
struct RegisterJob {
  std::vector<std::string> images{};
  std::string output{};  ///< the frames moved back, in their own type unless RunOptions asks for another
  std::string shifts{};  ///< a table with a row for each image
  std::string mean{};    ///< float32: an image for each channel
  std::string report{};  ///< an HTML page
  /// Drift is counted from this file's image, or from this frame. By default it is from the first frame.
  std::string reference{};
  std::optional<std::int64_t> reference_frame{};
  std::optional<std::int64_t> channel{};  ///< the one that is measured, along the axis c; default: the first
  bool crop = false;                      ///< keeps the area that all frames share
  std::int64_t patches = 0;               ///< as in DriftOptions
};
JobSummary run(const RegisterJob& job, const RunOptions& options = {});

}  // namespace imgcache
