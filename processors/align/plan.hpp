#pragma once

#include <span>
#include <vector>

#include "align/reference_block.hpp"
#include "particles/noise.hpp"

namespace imgcache::detail {

/// One coefficient of a particle's half spectrum.
struct alignas(16) Frequency {
  float x;  ///< cycles a pixel
  float y;
  float gain;  ///< the filter and the whitening
  int bin;     ///< its place in the half spectrum
};

/// Shifts on a square grid, row by row.
struct ShiftGrid {
  int side = 1;
  float step = 0;

  constexpr int count() const { return side * side; }
  constexpr Complex at(int index) const {
    const int row = index / side;
    const float middle = static_cast<float>(side - 1) / 2;
    return {(static_cast<float>(index - row * side) - middle) * step,
            (static_cast<float>(row) - middle) * step};
  }
};

/// A candidate is dropped when it is this far behind. Values are in standard deviations of the noise.
struct Margin {
  float constant = 0;
  float share = 0;

  IMGCACHE_INLINE float below(float value) const { return value - constant - share * std::abs(value); }
};

/// One round of refinement.
struct Band {
  int frequencies = 0;  ///< the first so many
  Margin margin;        ///< by which candidates are dropped before it
  float tolerance = 0;  ///< it ends when a step would gain less than this share of the value
};

/// How finely to search. It follows from the references and the options alone, never from a batch or a
/// device.
class SearchPlan {
 public:
  /// Throws InvalidArgument if the references have nothing within the pass band.
  SearchPlan(Context& context, const Preprocessor& preprocessor, const NoiseModel& noise,
             std::span<const ReferenceBlock> references, std::int64_t shift_limit, bool mirror,
             bool is_exact);

  const Piece& memory() const { return arrays_.memory(); }
  /// All that the filter passes, band by band.
  const Frequency* frequencies(const Step::Ref<const float>& block) const { return frequencies_.in(block); }

  int mirrors;
  float max_shift;
  bool exact;

  // The grid uses the first band, in rings about each shift.
  int radii = 0;
  float radius_step = 0;
  int harmonics = 0;  ///< a multiple of 8
  int angles = 0;     ///< a multiple of 32
  ShiftGrid shifts;

  std::vector<Band> bands;
  int frequency_count = 0;
  /// The sum of squares of a whitened particle, if each number in it has a variance of 1.
  float particle_power = 0;
  float typical_frequency = 0;

 private:
  void list_frequencies(Context& context, const Preprocessor& preprocessor, const NoiseModel& noise,
                        const std::vector<double>& limits);

  Arrays arrays_;
  Arrays::Array<Frequency> frequencies_;
};

/// The tuned grid packs a shift's index into so many bits.
constexpr int shift_bits = 12;
constexpr int most_harmonics_in_half = 48;

}  // namespace imgcache::detail
