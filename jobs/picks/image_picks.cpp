#include "picks/image_picks.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace imgcache::jobs {
namespace {

/// Gives zeros beyond the end, and whole numbers in range, as a journal may have been edited.
class ValueReader {
 public:
  explicit ValueReader(std::span<const double> values) : rest_(values) {}

  bool done() const { return rest_.empty(); }
  double number() {
    if (done()) return 0;
    return std::exchange(rest_, rest_.subspan(1))[0];
  }
  std::int64_t whole(double most = 1e15) {
    return static_cast<std::int64_t>(std::clamp(number(), 0.0, most));
  }

 private:
  std::span<const double> rest_;
};

constexpr std::size_t most_lower_scores = 256;

}  // namespace

ImagePicks ImagePicks::of(const MicrographImages::Opened& opened, const Matches& matches,
                          imgcache::Contrast contrast) {
  const Header header = opened.image.header(0);
  ImagePicks found{.index = opened.file.reader().index(opened.position),
                   .height = opened.image.shape().ny,
                   .tiff_rows = opened.file.reader().info().tiff_rows,
                   .pixel_size = header.pixel_size(),
                   .ctf = header.ctf(),
                   .contrast = contrast,
                   .threshold = matches.threshold,
                   .passed_over = std::ssize(matches.passed_over),
                   .picks = matches.picks};
  std::vector<float> lower = matches.passed_over;
  std::ranges::sort(lower);
  const std::size_t count = std::min(lower.size(), most_lower_scores);
  for (std::size_t i = 0; i < count; ++i)
    found.lower_scores.push_back(lower[(2 * i + 1) * lower.size() / (2 * count)]);
  return found;
}

TaskValues ImagePicks::values() const {
  TaskValues all;
  const auto add = [&](auto... numbers) { (all.push_back(static_cast<double>(numbers)), ...); };
  // The table has no more digits, and the journal is the shorter for it.
  const auto add_rounded = [&](int digits, auto... numbers) { add(detail::rounded(numbers, digits)...); };
  add(index, height, tiff_rows.has_value(), tiff_rows == TiffRows::top, pixel_size.value_or(0),
      ctf.has_value());
  if (ctf) {
    add(ctf->defocus_u, ctf->defocus_v, ctf->defocus_angle, ctf->voltage, ctf->spherical_aberration,
        ctf->amplitude_contrast, ctf->phase_shift, static_cast<int>(ctf->correction));
  }
  add(contrast == imgcache::Contrast::bright, threshold, passed_over, lower_scores.size());
  for (const double score : lower_scores) add_rounded(pick_digits, score);
  for (const Pick& pick : picks) {
    add_rounded(pick_digits, pick.x, pick.y);
    add(pick.reference);
    add_rounded(pick_digits, pick.alpha);
    add_rounded(pick_score_digits, pick.score);
    add(pick.orientation.has_value());
    if (!pick.orientation) continue;
    add_rounded(pick_digits, pick.orientation->rot, pick.orientation->tilt, pick.orientation->psi);
    add_rounded(pick_score_digits, pick.peak, pick.defocus);
  }
  return all;
}

ImagePicks ImagePicks::from(const TaskValues& values) {
  ValueReader next(values);
  ImagePicks found{.index = next.whole(), .height = next.whole()};
  const bool is_tiff = next.number() != 0;
  if (const bool is_top = next.number() != 0; is_tiff)
    found.tiff_rows = is_top ? TiffRows::top : TiffRows::bottom;
  if (const double size = next.number(); size > 0) found.pixel_size = size;
  if (next.number() != 0) {
    found.ctf = Ctf{
        next.number(), next.number(),
        next.number(), next.number(),
        next.number(), next.number(),
        next.number(), static_cast<CtfCorrection>(next.whole(static_cast<int>(CtfCorrection::corrected)))};
  }
  found.contrast = next.number() != 0 ? imgcache::Contrast::bright : imgcache::Contrast::dark;
  found.threshold = next.number();
  found.passed_over = next.whole();
  found.lower_scores.resize(next.whole(most_lower_scores));
  for (double& score : found.lower_scores) score = next.number();
  while (!next.done()) {
    Pick& pick = found.picks.emplace_back(
        Pick{next.number(), next.number(), next.whole(), next.number(), next.number()});
    if (next.number() == 0) continue;
    pick.orientation = Orientation{next.number(), next.number(), next.number()};
    pick.peak = next.number();
    pick.defocus = next.number();
  }
  return found;
}

ImageResult ImageResult::of(const MicrographImages::Opened& opened, const Matches& matches,
                            imgcache::Contrast contrast) {
  TaskValues values = ImagePicks::of(opened, matches, contrast).values();
  if (!matches.map) return {std::move(values)};
  return {std::move(values), matches.map->shape(), matches.map->to_vector()};
}

ImageResult ImageResult::unpack(std::string_view bytes) {
  detail::Unpacker parts(bytes);
  return {parts.take<TaskValues>(), parts.take<Shape>(), parts.take<std::vector<float>>()};
}

std::string ImageResult::packed() const {
  detail::Packer packer;
  packer.put(values);
  packer.put(shape);
  packer.put(map);
  return std::move(packer.bytes);
}

}  // namespace imgcache::jobs
