#pragma once

#include <imgcache/processors/match.hpp>

#include "micrographs/micrograph_images.hpp"
#include "micrographs/micrograph_pass.hpp"

namespace imgcache::jobs {

constexpr int pick_digits = 3;
constexpr int pick_score_digits = 6;

/// What the table and the report say of one image.
struct ImagePicks {
  static ImagePicks of(const MicrographImages::Opened& opened, const Matches& matches,
                       imgcache::Contrast contrast);
  static ImagePicks from(const TaskValues& values);
  TaskValues values() const;

  std::int64_t index = 0;  ///< in its file
  std::int64_t height = 0;
  std::optional<TiffRows> tiff_rows{};
  std::optional<double> pixel_size{};
  std::optional<Ctf> ctf{};
  imgcache::Contrast contrast{};
  double threshold = 0;
  std::int64_t passed_over = 0;        ///< peaks below the threshold
  std::vector<double> lower_scores{};  ///< a bounded, even sample of theirs
  std::vector<Pick> picks{};
};

/// With the map of scores, if one was asked for, as it goes to rank 0 and into a checkpoint.
struct ImageResult {
  static ImageResult of(const MicrographImages::Opened& opened, const Matches& matches,
                        imgcache::Contrast contrast);
  static ImageResult unpack(std::string_view bytes);
  std::string packed() const;

  TaskValues values{};  ///< of ImagePicks
  Shape shape{};        ///< of the map
  std::vector<float> map{};
};

}  // namespace imgcache::jobs
