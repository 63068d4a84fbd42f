#include "pick/skewed_noise.hpp"

#include <cmath>
#include <imgcache/processors/fft.hpp>
#include <numeric>
#include <random>

namespace imgcache::detail {
namespace {

bool is_quiet(const Field& field, int x, int y) {
  const int u = field.cell_of(x);
  const int v = field.cell_of(y);
  return field.blocked.nearest(u, v) == 0 && field.outstanding.nearest(u, v) == 0;
}

/// The noise's amplitude in each ring. The floor keeps what a filter has removed from being divided out.
std::vector<float> amplitudes_of(const Field& field, double diameter) {
  const int across = std::min(static_cast<int>(rings_a_cycle / diameter), noise_ring_count - 1);
  const float floor = 0.001F * field.noise.power[across] + field.least_noise;
  std::vector<float> amplitudes;
  for (const float power : field.noise.power) amplitudes.push_back(std::sqrt(power + floor));
  return amplitudes;
}

/// The sign of the whitened noise's long tail, or 0.
int long_tail_of(const Grid<float>& pixels, const Field& field, double diameter) {
  const Shape shape = field.placement.shape;
  const int stride = static_cast<int>(shape.size() >> 20) + 1;
  double count = 0;
  double energy = 0;
  double squares = 0;
  double cubes = 0;
  double row_squares = 0;
  for (int y = 1; y + 1 < shape.ny; y += stride) {
    const double before = cubes;
    for (int x = 1; x + 1 < shape.nx; ++x) {
      if (!is_quiet(field, x, y)) continue;
      // The neighbours take the objects away.
      const double grain =
          pixels(x, y) - (pixels(x - 1, y) + pixels(x + 1, y) + pixels(x, y - 1) + pixels(x, y + 1)) / 4;
      ++count;
      energy += pixels(x, y) * pixels(x, y);
      squares += grain * grain;
      cubes += grain * grain * grain;
    }
    row_squares += (cubes - before) * (cubes - before);
  }
  // A denoised image has no grain to judge by.
  if (!(squares > 0.1 * energy)) return 0;
  const double skewness = cubes / count / std::pow(squares / count, 1.5);
  // Where the grain is far from normal, as at the border of a smoothed image, chance does more.
  if (cubes * cubes < 16 * row_squares) return 0;
  const double by_chance = 5 * std::sqrt(6 / count);
  return std::abs(skewness) < std::max(diameter / 200, by_chance) ? 0 : skewness > 0 ? 1 : -1;
}

int shuffled_side(double diameter) { return std::clamp(static_cast<int>(diameter / 4), 1, 4); }

/// The power that a scramble has at low frequencies, where its squares act as single pixels.
double coarse_power_of(const Grid<float>& pixels, const Field& field, double diameter) {
  const int side = shuffled_side(diameter);
  double squares = 0;
  double area = 0;
  for (int y = 0; y + side <= field.placement.shape.ny; y += side) {
    for (int x = 0; x + side <= field.placement.shape.nx; x += side) {
      if (!is_quiet(field, x + side / 2, y + side / 2)) continue;
      double sum = 0;
      for (int v = 0; v < side; ++v) sum = std::accumulate(&pixels(x, y + v), &pixels(x, y + v) + side, sum);
      squares += sum * sum;
      area += side * side;
    }
  }
  return squares > 0 ? squares / area : 1;
}

/// Shuffles small squares, as whitening leaves neighbours some skew in common, and only within tiles, as the
/// light may be uneven. Quiet squares stand in for the others.
Grid<float> scrambled(const Grid<float>& pixels, const Field& field, double diameter) {
  const int side = shuffled_side(diameter);
  const int tile = side * static_cast<int>(std::ceil(4 * diameter / side));
  const Shape shape = field.placement.shape;
  Grid<float> result(pixels.shape());
  std::mt19937_64 random(1);
  for (int top = 0; top < shape.ny; top += tile) {
    for (int left = 0; left < shape.nx; left += tile) {
      std::vector<std::pair<int, int>> squares;
      std::vector<std::pair<int, int>> quiet;
      for (int y = top; y < top + tile && y + side <= shape.ny; y += side) {
        for (int x = left; x < left + tile && x + side <= shape.nx; x += side) {
          squares.emplace_back(x, y);
          if (is_quiet(field, x + side / 2, y + side / 2)) quiet.emplace_back(x, y);
        }
      }
      for (std::size_t i = 0; i < squares.size() && !quiet.empty(); ++i) {
        if (i % quiet.size() == 0) std::ranges::shuffle(quiet, random);
        const auto [from_x, from_y] = quiet[i % quiet.size()];
        const auto [x, y] = squares[i];
        for (int v = 0; v < side; ++v) std::copy_n(&pixels(from_x, from_y + v), side, &result(x, y + v));
      }
    }
  }
  return result;
}

}  // namespace

std::optional<ScrambledField> scrambled_if_skewed(Context& context, const Field& field, double diameter) {
  std::vector<float> amplitudes = amplitudes_of(field, diameter);
  std::vector<float> gains;
  for (const float amplitude : amplitudes) gains.push_back(amplitude > 0 ? 1 / amplitude : 0);
  const Grid<float> white = to_grids(context, ring_filtered(context, field.spectrum, gains, {})).front();
  const int long_tail = long_tail_of(white, field, diameter);
  if (long_tail == 0) return {};
  ScrambledField result{long_tail, field};
  const Grid<float> shuffled = scrambled(white, field, diameter);
  // A smoothed image stays short of high frequencies, and shuffling spreads that lack to the objects' band.
  const auto lack = static_cast<float>(std::min(coarse_power_of(shuffled, field, diameter), 1.0));
  for (float& amplitude : amplitudes) amplitude /= std::sqrt(lack);
  const Image noise = fft(context, to_image(context, shuffled));
  result.field.spectrum = fft(context, ring_filtered(context, noise, amplitudes, {}));
  return result;
}

}  // namespace imgcache::detail
