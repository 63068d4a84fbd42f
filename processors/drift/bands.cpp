#include "drift/bands.hpp"

#include <numbers>
#include <utility>

#include "fft/split.hpp"
#include "image/step.hpp"

namespace imgcache::detail {
namespace {

/// A window's spectrum about its centre. It is a box that is blurred by half a cosine.
double window_spectrum(double length, double taper, double frequency) {
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  return sinc(frequency * (length - taper)) * sinc(std::abs(frequency) * taper - 0.5) /
         (std::abs(frequency) * taper + 0.5);
}

}  // namespace

FrequencyBand::FrequencyBand(Context& context, Shape window, double highest_frequency, bool lamp,
                             bool uniform)
    : box{fast_length(window.nx), fast_length(window.ny), window.nz > 1 ? fast_length(window.nz) : 1},
      limit(highest_frequency) {
  // A small window has too few frequencies to spare those of a parabola.
  const auto removed_of = [&](std::int64_t side) { return lamp && side >= 160 ? 1 : 0; };
  removed = {removed_of(window.nx), removed_of(window.ny), window.nz >= 6 && !uniform ? 0 : -1};

  struct Row {
    Coefficient next;
    double squared;  ///< of the frequency across it
  };
  const auto highest = [&](std::int64_t side) { return static_cast<int>(limit * static_cast<double>(side)); };
  const auto square = [](int index, std::int64_t side) {
    return std::pow(index / static_cast<double>(side), 2);
  };
  std::vector<Row> rows;
  for (int z = -highest(box.nz); z <= highest(box.nz); ++z) {
    for (int y = -highest(box.ny); y <= highest(box.ny); ++y) {
      if (std::abs(y) <= removed.y || std::abs(z) <= removed.z) continue;
      rows.push_back({{static_cast<std::int16_t>(removed.x + 1), static_cast<std::int16_t>(y),
                       static_cast<std::int16_t>(z), 0},
                      square(y, box.ny) + square(z, box.nz)});
    }
  }

  // The rings are narrow where the power falls fastest, but each has enough to take a mean of.
  constexpr int most_rings = 32;
  constexpr std::int64_t least_in_ring = 8;
  const double step = square(1, box.nx);
  std::vector<Coefficient> all;
  all.reserve(rows.size() * highest(box.nx));
  double sum = 0;
  for (int edge = 1; edge <= most_rings; ++edge) {
    const double outer = limit * limit * std::pow(static_cast<double>(edge) / most_rings, 3);
    for (auto& [next, across] : rows) {
      next.ring = static_cast<std::int16_t>(rings());
      for (double own = 0; (own = across + step * next.x * next.x) <= outer; ++next.x) {
        all.push_back(next);
        sum += own;
      }
    }
    const std::int64_t count = std::ssize(all) - size();
    if (count < least_in_ring) continue;
    starts.push_back(std::ssize(all));
    edges.push_back(std::sqrt(outer));
    frequencies.push_back(std::sqrt(std::exchange(sum, 0) / static_cast<double>(count)));
  }

  all.resize(std::max<std::int64_t>(size(), 1));
  coefficients = new_piece(state_of(context).store, {2 * std::ssize(all)}, Domain::real, 1);
  Step upload(context);
  const auto to = upload.overwrite(coefficients);
  upload.begin();
  upload.upload(reinterpret_cast<Coefficient*>(to.get()), all);
}

int FrequencyBand::rings_within(double share) const {
  const auto beyond = std::ranges::upper_bound(edges, share * limit * (1 + 1e-9));
  return std::min(std::max(static_cast<int>(beyond - edges.begin()), 2), rings());
}

double Windows::stiffness() const {
  double most = 0;
  for (int axis = 0; axis < size.rank(); ++axis) {
    const auto length = static_cast<double>(side_of(size, axis));
    most = std::max(most,
                    std::numbers::pi * std::numbers::pi / (4 * taper[axis] * (length - 1.25 * taper[axis])));
  }
  return most;
}

double Windows::spread_to(double frequency) const {
  double sum = 0;
  for (int axis = 0; axis < size.rank(); ++axis) {
    const double softened = std::max(2 * std::pow(std::pow(2 * frequency * taper[axis], 2) - 1, 2), 1.0);
    sum +=
        1 / (std::pow(std::numbers::pi * frequency, 2) * static_cast<double>(side_of(size, axis)) * softened);
  }
  return sum;
}

Windows tapered(Shape size, double share, std::vector<Offset> corners) {
  // A narrower edge would alias, and so change as it moves by a part of a pixel.
  constexpr double narrowest = 4;
  Windows windows{size, {}, std::move(corners)};
  for (int axis = 0; axis < size.rank(); ++axis) {
    const auto length = static_cast<double>(side_of(size, axis));
    windows.taper[axis] = std::min(std::max(share * length, narrowest), length / 2);
  }
  return windows;
}

std::vector<Leak> background_leaks(const FrequencyBand& band, const Windows& windows, int axis) {
  const auto box = static_cast<double>(side_of(band.box, axis));
  const auto spectrum = [&](double k) {
    return window_spectrum(static_cast<double>(side_of(windows.size, axis)), windows.taper[axis], k / box);
  };
  // A constant with a slow cosine and sine stands for a parabola.
  constexpr double slow = 0.3;
  const auto even_and_odd = [&](double k) {
    const double below = spectrum(k - slow);
    const double above = spectrum(k + slow);
    return std::pair(below + above, below - above);
  };
  const std::array flat_at{spectrum(0), spectrum(1)};
  const std::array even_at{even_and_odd(0).first, even_and_odd(1).first};
  const double odd_at_one = even_and_odd(1).second;
  const double determinant = flat_at[0] * even_at[1] - flat_at[1] * even_at[0];

  std::vector<Leak> leaks;
  for (int k = 0; k <= band.limit * box; ++k) {
    const double flat = spectrum(k);
    if ((axis == 0 ? band.removed.x : axis == 1 ? band.removed.y : band.removed.z) < 1) {
      leaks.push_back({0, static_cast<float>(flat / flat_at[0]), 0});
      continue;
    }
    const auto [bent, odd] = even_and_odd(k);
    const double of_zero = (flat * even_at[1] - bent * flat_at[1]) / determinant;
    const double of_mean = (bent * flat_at[0] - flat * even_at[0]) / determinant;
    const double of_difference = odd / odd_at_one;
    leaks.push_back({static_cast<float>((of_mean - of_difference) / 2), static_cast<float>(of_zero),
                     static_cast<float>((of_mean + of_difference) / 2)});
  }
  return leaks;
}

}  // namespace imgcache::detail
