#include "movies/movie.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace imgcache::jobs {
namespace {

/// Groups get about 1 e/A^2, which is enough to align them by. Of the sizes near that, this drops the fewest
/// frames at the end.
std::int64_t usual_grouping(std::int64_t frames, double dose) {
  constexpr double groups_without_dose = 40;
  constexpr std::int64_t fewest_groups = 4;
  constexpr double latitude = 0.2;
  const auto most = std::clamp<std::int64_t>(frames / fewest_groups, 1, UINT16_MAX);
  const double ideal = std::clamp(dose > 0 ? 1 / dose : static_cast<double>(frames) / groups_without_dose,
                                  1.0, static_cast<double>(most));
  const auto cost = [&](std::int64_t size) {
    return std::pair(frames % size, std::abs(static_cast<double>(size) - ideal));
  };
  std::int64_t best = std::llround(ideal);
  for (std::int64_t size = std::llround(ideal * (1 - latitude));
       size <= std::min<std::int64_t>(std::llround(ideal * (1 + latitude)), most); ++size) {
    if (cost(size) < cost(best)) best = size;
  }
  return best;
}

void require_movie(const detail::OpenFile& file) {
  const FileInfo& info = file.reader().info();
  if (info.shape.ny == 1 || info.shape.nz > 1 || info.count < 2) {
    throw FileError(file.path(), fmt::format("holds {} of {}, but a movie has several 2D frames",
                                             count_images(info.count), to_string(info.shape)));
  }
  if (std::ranges::count_if(info.axes, [](const auto& axis) { return axis.length > 1; }) > 1)
    throw FileError(file.path(),
                    "has several axes besides y and x; choose one movie with a slice, such as [0]");
}

}  // namespace

Movie Movie::open(const std::string& path, const MotionJob& job, const RunOptions& options, Cache& cache,
                  Log& log) {
  OpenOptions open = options.open;
  open.stack = true;
  open.skip_bad = false;
  open.eer_grouping = 1;
  detail::OpenFile file(path, open);
  const FileInfo stored = file.reader().info();
  double dose = job.dose.value_or(job.total_dose.value_or(0) /
                                  static_cast<double>(std::max<std::int64_t>(stored.count, 1)));
  if (stored.format == "eer") {
    open.eer_grouping =
        options.open.eer_grouping > 0 ? options.open.eer_grouping : usual_grouping(stored.count, dose);
    dose *= static_cast<double>(open.eer_grouping);
    file = detail::OpenFile(path, open);
  } else if (stored.tiff_rows == TiffRows::top && open.tiff_rows) {
    log.note("RELION reads a TIFF movie with the bottom row first, so it cannot polish with this trajectory");
  } else if (stored.tiff_rows == TiffRows::top) {
    // Polishing reads the movie again, and applies the places of particles on our sum to it.
    log.note("a TIFF movie is read with the bottom row first, as in RELION; --tiff-rows top overrides that");
    open.tiff_rows = TiffRows::bottom;
    file = detail::OpenFile(path, open);
  }
  require_movie(file);
  for (const std::string& note : file.reader().info().notes) log.note(note);
  return {input_of(file, options.images, cache), dose};
}

}  // namespace imgcache::jobs
