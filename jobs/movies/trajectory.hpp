#pragma once

#include <imgcache/processors/drift.hpp>
#include <span>
#include <string>

#include "io/file/output_file.hpp"

namespace imgcache::jobs {

/// What RELION's polishing needs to know of a movie.
struct Trajectory {
  /// The length of the whole frame's path in pixels, which RELION parts after the first 4 e/A^2.
  struct Travel {
    double early = 0;
    double late = 0;
  };

  Travel travel() const;
  /// As RELION's STAR file.
  void write(detail::TextOutput& output) const;

  std::string movie;
  std::string gain;  ///< empty if there is none, as is the next
  std::string defects;
  Shape shape;
  std::int64_t frames = 0;       ///< in the movie
  std::int64_t first_frame = 0;  ///< of those in `drift`, from 0
  double bin = 1;
  double pixel_size = 0;
  double dose = 0;
  double pre_exposure = 0;  ///< before frame 0
  double voltage = 0;
  std::int64_t eer_grouping = 0;  ///< 0 if it is not EER
  int eer_upsampling = 1;
  std::vector<Drift> drift{};
  std::vector<Offset> hot_pixels{};
};

}  // namespace imgcache::jobs
