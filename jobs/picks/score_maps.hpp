#pragma once

#include "picks/image_picks.hpp"

namespace imgcache::jobs {

/// The stack of --maps, on rank 0. It has the size of the largest image, and zeros where there is no score.
class ScoreMaps {
 public:
  /// Opens the file, and reads the images' headers.
  ScoreMaps(Run& run, const std::string& path, std::span<const Micrograph> images);

  /// In the order of the positions, some of which may be left out.
  void add(std::int64_t position, const ImageResult& result);
  void finish() { fill_up_to(count_); }

 private:
  void fill_up_to(std::int64_t position);
  void append(const Stack& map, std::optional<double> pixel_size);

  Cache& cache_;
  StackWriter& writer_;
  std::int64_t count_;
  Shape shape_;
  std::optional<Header> header_;  ///< the first image's order of rows
};

}  // namespace imgcache::jobs
