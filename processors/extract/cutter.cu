#include "extract/cutter.hpp"

#include "common/operand.hpp"
#include "common/turns.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "ops/moved_headers.hpp"

namespace imgcache::detail {
namespace {

struct CopyWindows {
  const float* images;
  Int3 shape;
  const BoxSite* sites;
  int box;
  float* windows;

  IMGCACHE_INLINE static int inside(int at, int length) { return at < 0 ? 0 : at < length ? at : length - 1; }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const BoxSite own = sites[site.image];
    const int x = inside(own.x - box / 2 + site.x, shape.x);
    const int y = inside(own.y - box / 2 + site.y, shape.y);
    windows[std::int64_t{own.place} * box * box + site.within] =
        images[(std::int64_t{own.image} * shape.y + y) * shape.x + x];
  }
};

/// RELION's Fourier cropping. Unlike resample(), it takes only the positive Nyquist frequencies.
struct CropAsRelion {
  const Complex* spectra;
  int from;
  int to;
  double ramp;  ///< in turns a frequency, which keeps the centre pixel of an odd box in its place
  float scale;
  Complex* cropped;

  IMGCACHE_INLINE Complex read(std::int64_t image, int x, int row) const {
    const int y = 2 * row <= to ? row : row - to;
    const Complex value = spectra[(image * from + wrap(y, from)) * (from / 2 + 1) + x];
    return ramp != 0 ? value * unit_turn((x + y) * ramp) : value;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    Complex value = read(site.image, site.x, site.y);
    // FFTW takes the symmetric part of these columns by itself, but cuFFT need not.
    if (site.x == 0 || 2 * site.x == to)
      value = (value + conj(read(site.image, site.x, wrap(-site.y, to)))) * 0.5F;
    cropped[site.flat] = value * scale;
  }
};

/// Over the background: the pixels, and their products with x, with y and with themselves.
struct BackgroundSums {
  double plain = 0;
  double by_x = 0;
  double by_y = 0;
  double squares = 0;

  IMGCACHE_PORTABLE BackgroundSums operator+(const BackgroundSums& other) const {
    return {plain + other.plain, by_x + other.by_x, by_y + other.by_y, squares + other.squares};
  }
};

/// The pixels beyond a circle, with what the fit of a plane to them needs. They are alike in x and y.
struct BoxBackground {
  BoxBackground(int side, int its_radius) : size(side), radius(its_radius) {
    double sum = 0;
    for (int y = -size / 2; y < size - size / 2; ++y) {
      for (int x = -size / 2; x < size - size / 2; ++x) {
        if (!has(x, y)) continue;
        count += 1;
        sum += x;
        variance += 1.0 * x * x;
        covariance += 1.0 * x * y;
      }
    }
    mean = sum / count;
    variance -= sum * mean;
    covariance -= sum * mean;
  }

  IMGCACHE_INLINE bool has(int x, int y) const { return x * x + y * y > radius * radius; }

  int size;
  int radius;
  double count = 0;
  double mean = 0;      ///< of x
  double variance = 0;  ///< times the count, as is the next
  double covariance = 0;
};

/// Takes the background's plane off each box, and divides by the deviation that is left there.
struct FlattenBoxes {
  const float* from;
  BoxBackground background;
  float sign;
  float* to;  ///< may be `from`

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t image) const {
    const int size = background.size;
    const int centre = size / 2;
    const float* pixels = from + image * size * size;
    const float pivot = pixels[0];  // so that a high level costs no precision
    BackgroundSums sums;
    share_sites(team, size, size, 1, [&](int x, int y, int, std::int64_t within) {
      if (!background.has(x - centre, y - centre)) return;
      const double value = pixels[within] - pivot;
      sums = sums + BackgroundSums{value, value * (x - centre), value * (y - centre), value * value};
    });
    sums = team.reduce(sums, Plus());

    const double a = background.variance;
    const double b = background.covariance;
    const double along_x = sums.by_x - background.mean * sums.plain;
    const double along_y = sums.by_y - background.mean * sums.plain;
    const double slope_x = (a * along_x - b * along_y) / (a * a - b * b);
    const double slope_y = (a * along_y - b * along_x) / (a * a - b * b);
    const double mean = sums.plain / background.count;
    const double left = sums.squares - mean * sums.plain - slope_x * along_x - slope_y * along_y;
    // A background that is flat but for rounding has no scale.
    const double rounding = 1e-12 * (sums.squares + background.count * pivot * pivot);
    const auto scale = static_cast<float>(left > rounding ? sign / std::sqrt(left / background.count) : sign);
    const auto level = static_cast<float>(mean - (slope_x + slope_y) * background.mean);
    const auto per_x = static_cast<float>(slope_x);
    const auto per_y = static_cast<float>(slope_y);
    float* const result = to + image * size * size;
    share_sites(team, size, size, 1, [&](int x, int y, int, std::int64_t within) {
      const float plane =
          level + per_x * static_cast<float>(x - centre) + per_y * static_cast<float>(y - centre);
      result[within] = (pixels[within] - pivot - plane) * scale;
    });
  }
};

struct SignBoxes {
  const float* from;
  float sign;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = sign * from[site.flat]; }
};

Piece part_of_boxes(const Piece& boxes, std::int64_t first, std::int64_t count) {
  return {boxes.entry, boxes.first + first, count};
}

}  // namespace

void cut_windows(Context& context, const Piece& images, std::span<const BoxSite> sites,
                 const Piece& windows) {
  const std::int64_t count = std::ssize(sites);
  Step step(context);
  const auto from = step.read(images);
  const auto to = count == windows.count ? step.overwrite(windows) : step.modify(windows);
  const auto table = step.scratch<BoxSite>(count);
  step.begin();
  step.copy_and_wait(table.get(), sites.data(), bytes_of<BoxSite>(count));
  for_each(step.executor(), windows.shape(), count,
           CopyWindows{from.get(), to_int3(images.shape()), table.get(), static_cast<int>(windows.shape().nx),
                       to.get()});
}

void Cutter::finish(Context& context, const Piece& windows, const Piece& boxes) const {
  const float sign = options_.contrast == Contrast::dark ? -1 : 1;
  const auto level = [&](const Step& step, const float* from, std::int64_t count, float* to) {
    if (!options_.normalise) return for_each(step.executor(), shape(), count, SignBoxes{from, sign, to});
    for_each_team(step.executor(), count, shape().size(),
                  FlattenBoxes{from, BoxBackground(static_cast<int>(size_), radius_), sign, to});
  };
  if (size_ == options_.box) {
    Step step(context);
    const auto pixels = step.modify(boxes);
    step.begin();
    return level(step, pixels.get(), boxes.count, pixels.get());
  }
  const std::int64_t limit = batch_limit(context, 4 * spectrum_bytes(window_shape()));
  in_batches(context, boxes.count, limit, [&](std::int64_t first, std::int64_t count) {
    Step step(context);
    const LinearOperand operand(step, part_of_boxes(windows, first, count), false);
    const auto to = step.overwrite(part_of_boxes(boxes, first, count));
    const auto spectra = step.scratch<Complex>(count * spectrum_shape(window_shape()).size());
    const auto cropped = step.scratch<Complex>(count * spectrum_shape(shape()).size());
    const auto binned = step.scratch<float>(count * shape().size());
    const ForwardFft forward(step, window_shape(), count);
    const InverseFft inverse(step, shape(), count);
    step.begin();
    forward(operand.fetch(), spectra.get());
    const auto box = static_cast<double>(options_.box);
    for_each(step.executor(), spectrum_shape(shape()), count,
             CropAsRelion{spectra.get(), static_cast<int>(options_.box), static_cast<int>(size_),
                          first_pixel_shift(options_.box, size_) / box, static_cast<float>(1 / (box * box)),
                          cropped.get()});
    inverse(cropped.get(), binned.get());
    level(step, binned.get(), count, to.get());
  });
}

}  // namespace imgcache::detail
