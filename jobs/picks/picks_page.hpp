#pragma once

#include "picks/picks_table.hpp"

namespace imgcache::jobs {

/// What the results of all images come to.
struct PickTotals {
  explicit PickTotals(MicrographJob::Results results);

  /// "dark" or "bright".
  const char* contrast_word() const { return contrast == imgcache::Contrast::dark ? "dark" : "bright"; }
  /// One number, or the range of those of the images.
  std::string threshold_words() const;

  std::int64_t picks = 0;
  std::vector<std::pair<std::int64_t, std::size_t>> counts;  ///< and positions, of the images with a result
  imgcache::Contrast contrast{};
  double least_threshold = std::numeric_limits<double>::infinity();
  double most_threshold = -std::numeric_limits<double>::infinity();
};

/// Draws the picks on a bounded number of images, which it reads again, in rings of `diameter(image)` pixels.
void report_picks(Run& run, detail::OutputFile& file, const std::string& title, const PickedImages& picked,
                  const std::function<double(const Image&)>& diameter);

}  // namespace imgcache::jobs
