// A peak search needs few rows of each map, so direct sums along y beat an FFT, and the product of the
// spectra never reaches memory. A thread takes one column of one pair and a group of shifts, summed in
// registers. Two symmetries quarter the work: frequencies k and -k share a phase up to the sign of its sine,
// and so do shifts s and -s. With P the product, and c and d the sums over k > 0 of (P(k) + P(-k)) cos and
// (P(k) - P(-k)) sin, the rows are c + i d and c - i d.

#include "correlation/window_rows.hpp"

#include "common/operand.hpp"
#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct Grouping {
  explicit Grouping(std::int64_t rows) {
    constexpr int most = 18;  // four sums a shift: more would spill registers
    const auto shifts = static_cast<int>(rows / 2 + 1);
    groups = static_cast<int>(divide_up(shifts, most));
    size = 6;
    while (size * groups < shifts) size += 4;
  }

  int groups;
  int size;
};

struct alignas(16) TwoPhases {
  Complex first;
  Complex second;
};

template <int Group>
struct WindowRows {
  Pairs pairs;
  int columns;
  int ny;
  int rows;
  int groups;
  const Complex* phases;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Pairs::Pair pair = pairs.at(site.image, std::int64_t{columns} * ny);
    const auto product = [&](int ky) { return pair.product(std::int64_t{ky} * columns + site.x); };
    Complex even[Group];  // NOLINT(modernize-avoid-c-arrays): these must become registers
    Complex odd[Group];   // NOLINT(modernize-avoid-c-arrays)
    const Complex zero_frequency = product(0);
    IMGCACHE_UNROLL
    for (int i = 0; i < Group; ++i) {
      even[i] = zero_frequency;
      odd[i] = {0, 0};
    }

    // Each product is loaded a round before it is needed.
    Complex up = product(1);
    Complex down = product(ny - 1);
    for (int ky = 1; 2 * ky <= ny; ++ky) {
      const Complex sum = 2 * ky == ny ? up : up + down;
      const Complex difference = up - down;
      up = product(ky + 1);
      down = product(ny - ky - 1);
      const auto* row = reinterpret_cast<const TwoPhases*>(phases + (ky * groups + site.y) * Group);
      IMGCACHE_UNROLL
      for (int i = 0; i < Group; i += 2) {
        const TwoPhases two = row[i / 2];
        even[i] = even[i] + sum * two.first.re;
        odd[i] = odd[i] + difference * two.first.im;
        even[i + 1] = even[i + 1] + sum * two.second.re;
        odd[i + 1] = odd[i + 1] + difference * two.second.im;
      }
    }

    Complex* const column = to + site.image * rows * columns + site.x;
    IMGCACHE_UNROLL
    for (int i = 0; i < Group; ++i) {
      const std::int64_t shift = site.y * Group + i;
      const Complex turned{-odd[i].im, odd[i].re};
      if (2 * shift < rows) column[shift * columns] = even[i] + turned;
      if (2 * shift < rows && shift > 0) column[(rows - shift) * columns] = even[i] - turned;
    }
  }
};

}  // namespace

std::int64_t window_phase_count(Shape shape, std::int64_t rows) {
  const Grouping grouping(rows);
  return (shape.ny / 2 + 1) * grouping.groups * grouping.size;
}

void window_rows(const Executor& executor, const Pairs& pairs, std::int64_t count, Shape shape,
                 std::int64_t rows, Complex* phases, Complex* to) {
  const Grouping grouping(rows);
  fill_phases(executor, phases, std::int64_t{grouping.groups} * grouping.size, shape.ny / 2 + 1, 0, shape.ny);
  const Int3 bins = to_int3(spectrum_shape(shape));
  const auto run = [&](auto group) {
    for_each(executor, {bins.x, grouping.groups}, count,
             WindowRows<decltype(group)::value>{pairs, bins.x, bins.y, static_cast<int>(rows),
                                                grouping.groups, phases, to});
  };
  if (grouping.size == 6) run(std::integral_constant<int, 6>());
  if (grouping.size == 10) run(std::integral_constant<int, 10>());
  if (grouping.size == 14) run(std::integral_constant<int, 14>());
  if (grouping.size == 18) run(std::integral_constant<int, 18>());
}

}  // namespace imgcache::detail
