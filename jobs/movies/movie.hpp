#pragma once

#include <imgcache/jobs/movies.hpp>

#include "run/input.hpp"
#include "run/messages.hpp"

namespace imgcache::jobs {

/// An open movie, read as RELION reads it. For EER, a frame is a group of the raw ones.
struct Movie {
  /// Throws FileError. `log` gets what had to be assumed.
  static Movie open(const std::string& path, const MotionJob& job, const RunOptions& options, Cache& cache,
                    Log& log);

  const std::string& format() const { return input.file.reader().info().format; }
  bool is_eer() const { return format() == "eer"; }

  Input input;      ///< the frames that RunOptions::images selects
  double dose = 0;  ///< of each frame
};

}  // namespace imgcache::jobs
