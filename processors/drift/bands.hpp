#pragma once

#include <array>
#include <imgcache/image/context.hpp>
#include <optional>
#include <vector>

#include "common/pixels.hpp"
#include "image/piece.hpp"

// Frames are compared by the low frequencies of windows that are cut from them.

namespace imgcache::detail {

/// In pixels, along x, y and z.
using Point = std::array<double, 3>;

constexpr std::int64_t side_of(Shape shape, int axis) {
  return axis == 0 ? shape.nx : axis == 1 ? shape.ny : shape.nz;
}

/// A frequency, in cycles a box.
struct alignas(8) Coefficient {
  std::int16_t x;
  std::int16_t y;
  std::int16_t z;
  std::int16_t ring;
};

constexpr std::array<float, 3> frequency_of(Coefficient k) {
  return {static_cast<float>(k.x), static_cast<float>(k.y), static_cast<float>(k.z)};
}

/// The frequencies that are compared, sorted into rings. Those on and beside the axes are left out: whatever
/// is smooth along x or along y, as a camera's stripes and an uneven lamp are, is taken from each window.
struct FrequencyBand {
  /// Reduced frames have no aliases below it. In cycles a pixel, as are all frequencies here.
  static constexpr double widest = 0.374;

  /// For windows of at most this size. A `lamp` is taken to be uneven. If volumes are not `uniform` along z,
  /// what is constant along it is the camera's, and is left out too.
  FrequencyBand(Context& context, Shape window, double highest_frequency = widest, bool lamp = true,
                bool uniform = false);

  int rings() const { return static_cast<int>(frequencies.size()); }
  std::int64_t size() const { return starts.back(); }
  /// How many rings lie within a share of the limit.
  int rings_within(double share) const;

  Shape box;  ///< of the FFT
  double limit;
  /// The highest frequency that is left out beside each axis: 1 where a parabola is taken, 0 for a constant.
  Int3 removed;                         ///< -1 for nothing
  std::vector<std::int64_t> starts{0};  ///< of each ring among the coefficients, and their end
  std::vector<double> frequencies;      ///< each ring's root mean square
  std::vector<double> edges;            ///< and its highest
  Piece coefficients;
};

/// Windows of one size, whose edges fall as a raised cosine.
struct Windows {
  Shape size;
  Point taper{};  ///< the edges' width
  std::vector<Offset> corners;

  std::int64_t count() const { return std::ssize(corners); }
  /// The curvature that the windows alone give a peak of correlation, as a share of its height.
  double stiffness() const;
  /// The share of a smooth image's power that the edges spread to a frequency, for each unit of frequency.
  double spread_to(double frequency) const;
};

/// Windows with edges of this share of their size.
Windows tapered(Shape size, double share, std::vector<Offset> corners);

/// Float frames, with a factor for each. It is 0 for a frame that is left out.
struct ScaledFrames {
  Stack images;
  std::vector<float> scales;

  std::int64_t size() const { return images.size(); }
  ScaledFrames slice(std::int64_t first, std::int64_t last) const {
    return {images.slice(first, last), {scales.begin() + first, scales.begin() + last}};
  }
};

/// The bands of frames, and where the specimen is taken to lie in them.
struct PlacedBands {
  /// For each frame, an image with a row of coefficients for each window. White noise keeps its variance.
  Stack bands;
  Windows cut_by;
  std::vector<Point> positions;  ///< for each frame and window
  std::vector<bool> members;     ///< the frames that are in a sum
  /// For each frame and ring, the share of the specimen's amplitude that is left. Empty: all of it.
  std::vector<float> survival{};

  std::int64_t windows() const { return cut_by.count(); }
};

/// `moves` has a displacement for each frame and window, by which that window is moved. One that follows the
/// specimen holds the same part of it in every frame, so that its edges do not bias the comparison. The
/// phases are those of a window that has not moved. The result has these positions, and no members.
/// It may be limited to the first so many rings.
PlacedBands cut_bands(Context& context, const ScaledFrames& frames, const FrequencyBand& band,
                      const Windows& windows, const std::vector<Point>& moves,
                      std::optional<int> rings = std::nullopt);

/// The shares of the coefficients at -1, 0 and 1 that a smooth background gives that at a frequency.
using Leak = std::array<float, 3>;

/// For frequencies from 0 to the band's limit along an axis.
std::vector<Leak> background_leaks(const FrequencyBand& band, const Windows& windows, int axis);

}  // namespace imgcache::detail
