// A block takes a band of rings. It folds a tile of the images about their axes into shared memory, with
// plain loads. Then a thread takes one ring, and finds in each row of the tile the run of columns that the
// ring has there. No sum is shared, so the result does not depend on the threads' order.

#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/rings.hpp>

#include "common/pixels.hpp"
#include "common/share_items.cuh"
#include "common/turns.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "ops/pivots.hpp"
#include "ops/ring_sums.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr const char* ring_width_key = "ring_width";

constexpr int tile_rows = 8;
constexpr int tile_side = 128;  ///< its columns, and the rings of a band

/// Four numbers that share the search for a ring's columns: those of four images, or the products of one
/// pair.
template <class Real>
struct alignas(16) Four {
  Real of[4];
};

struct RingSums {
  double of[4] = {};
  double pixels = 0;

  template <class Values>
  IMGCACHE_INLINE void add(const Values& values, double count) {
    IMGCACHE_UNROLL
    for (int i = 0; i < 4; ++i) of[i] += values.of[i];
    pixels += count;
  }
  IMGCACHE_INLINE RingSums operator+(RingSums other) const {
    other.add(*this, pixels);
    return other;
  }
};

/// Whether a distance along an axis lies on both sides of the centre.
constexpr bool is_mirrored(int distance, int length) { return distance > 0 && 2 * distance < length; }

/// What is folded onto one place: up to two rows, by their offsets in an image, and up to two columns. Where
/// there is no other, the first is loaded again, because a branch would make each load wait for the last.
struct Mirrored {
  std::int64_t row;
  std::int64_t other_row;
  bool has_other_row;
  int column;
  bool has_other_column;
};

struct RingGeometry {
  RingGeometry(Shape its_shape, Domain domain, std::int64_t ring_count)
      : shape(to_int3(its_shape)),
        folded{shape.x / 2 + 1, shape.y / 2 + 1, shape.z},
        fourier(domain == Domain::fourier),
        rings(static_cast<int>(ring_count)),
        bands(static_cast<int>(divide_up(rings, tile_side))),
        band_rings(static_cast<int>(divide_up(rings, bands))),
        strips(static_cast<int>(divide_up(folded.y, tile_rows))),
        groups(std::clamp(strips * folded.z / 3, 1, std::max(128, 65536 / rings))) {
    if (!fourier) return;
    const auto longest = static_cast<double>(longest_side(its_shape));
    step_x = longest / shape.x;
    step_y = longest / shape.y;
    step_z = longest / shape.z;
    per_step_x = static_cast<float>(1 / step_x);
  }

  /// The least square of a distance in a ring. One that is halfway belongs to the outer, however it was
  /// rounded.
  IMGCACHE_INLINE static double start_of(int ring) {
    return ring == 0 ? 0 : (ring - 0.5) * (ring - 0.5) * (1 - 1e-12);
  }

  /// The square of a folded row's distance.
  IMGCACHE_INLINE double height(int row, int section) const {
    const double y = row * step_y;
    const double z = (fourier ? signed_index(section, shape.z) : section - shape.z / 2) * step_z;
    return y * y + z * z;
  }

  /// The first column whose distance along x has a square of at least `square`.
  IMGCACHE_INLINE int first_column(double square) const {
    if (square <= 0) return 0;
    // A float's root may be one off, so take the nearest column and check it.
    const float nearest = std::rint(std::sqrt(static_cast<float>(square)) * per_step_x);
    const double distance = nearest * step_x;
    return std::min(static_cast<int>(nearest) + (distance * distance < square ? 1 : 0), shape.x / 2 + 1);
  }

  Int3 shape;
  Int3 folded;
  bool fourier;
  int rings;
  int bands;
  int band_rings;
  int strips;  ///< of a tile's height, in a section
  int groups;  ///< of strips, which blocks share
  /// In rings.
  double step_x = 1;
  double step_y = 1;
  double step_z = 1;
  float per_step_x = 1;
};

IMGCACHE_INLINE double dot_product(Complex a, Complex b) { return double{a.re} * b.re + double{a.im} * b.im; }

/// What a batch's terms are made from.
struct RingOperands {
  const float* images;
  const float* others;
  bool shared;  ///< one other serves all
  std::int64_t count;
  std::int64_t stride;  ///< in floats
};

/// The mean of the pixels, or of a spectrum's power.
template <bool fourier>
struct MeansOfRings : RingOperands {
  using Real = float;
  static constexpr int images_in_four = 4;
  static constexpr int floats = 1;

  IMGCACHE_INLINE Four<Real> fold(std::int64_t four, const Mirrored& at) const {
    const float row_weight = at.has_other_row ? 1.0F : 0.5F;
    const float column_weight = at.has_other_column ? 1.0F : 0.5F;
    const int other_column = at.has_other_column ? at.column : -at.column;
    Four<Real> sums;
    IMGCACHE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float* const image = images + std::min(4 * four + i, count - 1) * stride;
      const auto of_row = [&](std::int64_t row) {
        if constexpr (fourier) {  // the other half of the spectrum counts too
          return squared(reinterpret_cast<const Complex*>(image)[row + at.column]) * (2 * column_weight);
        } else {
          return image[row - at.column] * column_weight + image[row + other_column] * column_weight;
        }
      };
      sums.of[i] = of_row(at.row) * row_weight + of_row(at.other_row) * row_weight;
    }
    return sums;
  }

  IMGCACHE_INLINE void write(const RingSums& sums, std::int64_t four, int ring, int rings, float* to) const {
    IMGCACHE_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (4 * four + i < count)
        to[(4 * four + i) * rings + ring] =
            sums.pixels > 0 ? static_cast<float>(sums.of[i] / sums.pixels) : 0.0F;
    }
  }
};

/// Either a RingAgreement, or the correlation that follows from it.
template <bool correlates>
struct ProductsOfRings : RingOperands {
  using Real = double;
  static constexpr int images_in_four = 1;
  static constexpr int floats = correlates ? 1 : 3;

  IMGCACHE_INLINE Four<Real> fold(std::int64_t image, const Mirrored& at) const {
    const auto read = [&](const float* spectrum, std::int64_t row) {
      return reinterpret_cast<const Complex*>(spectrum)[row + at.column];
    };
    const float* const first = images + image * stride;
    const float* const second = others + (shared ? 0 : image * stride);
    const Complex a[2] = {read(first, at.row), read(first, at.other_row)};
    const Complex b[2] = {read(second, at.row), read(second, at.other_row)};
    const double weight = (at.has_other_column ? 2 : 1) * (at.has_other_row ? 1 : 0.5);
    const auto product = [&](const Complex* p, const Complex* q) {
      return (dot_product(p[0], q[0]) + dot_product(p[1], q[1])) * weight;
    };
    return {{product(a, b), product(a, a), product(b, b), 0}};
  }

  IMGCACHE_INLINE void write(const RingSums& sums, std::int64_t image, int ring, int rings, float* to) const {
    float* const own = to + (image * rings + ring) * floats;
    if constexpr (correlates) {
      const double norm = std::sqrt(sums.of[1] * sums.of[2]);
      *own = norm == 0 ? 0.0F : static_cast<float>(sums.of[0] / norm);
    } else {
      for (int i = 0; i < floats; ++i) own[i] = static_cast<float>(sums.of[i]);
    }
  }
};

template <class Terms>
struct SumBand {
  struct Shared {
    Four<typename Terms::Real> tile[tile_rows * tile_side];
    RingSums sums[tile_side];
  };

  /// Part of a folded section.
  struct Tile {
    int section;
    int first_row;
    int rows;
    int first_column;
    int columns;
  };

  RingGeometry geometry;
  Terms terms;
  RingSums* to;

  IMGCACHE_INLINE Mirrored mirrored(int section, int row, int column) const {
    const Int3 n = geometry.shape;
    const bool fourier = geometry.fourier;
    const auto offset = [&](int y) {
      return (std::int64_t{section} * n.y + y) * (fourier ? geometry.folded.x : n.x) +
             (fourier ? 0 : n.x / 2);
    };
    const int centre = fourier ? 0 : n.y / 2;
    const int own = wrap(centre - row, n.y);
    const bool has_other = is_mirrored(row, n.y);
    return {offset(own), offset(has_other ? centre + row : own), has_other, column, is_mirrored(column, n.x)};
  }

  IMGCACHE_INLINE RingSums sum_ring(int ring, const Tile& tile, const Shared& shared) const {
    const double inner = RingGeometry::start_of(ring);
    const double outer = RingGeometry::start_of(ring + 1);
    Four<typename Terms::Real> values{};  // few enough for the terms' own precision
    int pixels = 0;
    for (int row = 0; row < tile.rows; ++row) {
      const double height = geometry.height(tile.first_row + row, tile.section);
      if (height >= outer) break;
      const int copies = is_mirrored(tile.first_row + row, geometry.shape.y) ? 2 : 1;
      const int end = std::min(geometry.first_column(outer - height), tile.first_column + tile.columns);
      for (int x = std::max(geometry.first_column(inner - height), tile.first_column); x < end; ++x) {
        const auto more = shared.tile[row * tile.columns + x - tile.first_column];
        IMGCACHE_UNROLL
        for (int i = 0; i < 4; ++i) values.of[i] += more.of[i];
        pixels += is_mirrored(x, geometry.shape.x) ? 2 * copies : copies;
      }
    }
    RingSums sums;
    sums.add(values, pixels);
    return sums;
  }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item, Four<float>* memory) const {
    Shared& shared = *reinterpret_cast<Shared*>(memory);
    const int first_ring = static_cast<int>(item % geometry.bands) * geometry.band_rings;
    const int rings = std::min(geometry.band_rings, geometry.rings - first_ring);
    const std::int64_t part = item / geometry.bands;
    const std::int64_t four = part / geometry.groups;
    const double inner = RingGeometry::start_of(first_ring);
    const double outer = RingGeometry::start_of(first_ring + rings);
    for (int i = team.rank(); i < rings; i += team.members()) shared.sums[i] = {};

    const int strips = geometry.strips * geometry.folded.z;
    for (auto strip = static_cast<int>(part % geometry.groups); strip < strips; strip += geometry.groups) {
      Tile tile{strip / geometry.strips, strip % geometry.strips * tile_rows, 0, 0, 0};
      tile.rows = std::min(int{tile_rows}, geometry.folded.y - tile.first_row);
      tile.first_column =
          geometry.first_column(inner - geometry.height(tile.first_row + tile.rows - 1, tile.section));
      const int end = geometry.first_column(outer - geometry.height(tile.first_row, tile.section));
      for (; tile.first_column < end; tile.first_column += tile_side) {
        tile.columns = std::min(int{tile_side}, end - tile.first_column);
        share_items(team, tile.rows, tile.columns, [&](int row, int column) IMGCACHE_FUSED {
          shared.tile[row * tile.columns + column] =
              terms.fold(four, mirrored(tile.section, tile.first_row + row, tile.first_column + column));
        });
        team.synchronize();
        for (int i = team.rank(); i < rings; i += team.members())
          shared.sums[i] = shared.sums[i] + sum_ring(first_ring + i, tile, shared);
        team.synchronize();
      }
    }
    for (int i = team.rank(); i < rings; i += team.members())
      to[part * geometry.rings + first_ring + i] = shared.sums[i];
  }
};

/// Adds up a ring's groups, by a team if they are many.
template <class Terms>
struct WriteRing {
  Terms terms;
  const RingSums* parts;
  int rings;
  int groups;
  float* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const std::int64_t four = item / rings;
    const auto ring = static_cast<int>(item % rings);
    RingSums sums;
    for (int group = team.rank(); group < groups; group += Team::size)
      sums = sums + parts[(four * groups + group) * rings + ring];
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) terms.write(sums, four, ring, rings, to);
  }
  IMGCACHE_PORTABLE void operator()(Site site) const { (*this)(SoloTeam(), site.flat); }
};

template <class Terms>
Stack sum_rings(Context& context, const Stack& images, const Stack* others, std::int64_t rings) {
  const RingGeometry geometry(images.shape(), images.domain(), rings);
  const std::int64_t bytes = bytes_of<RingSums>(rings * geometry.groups);
  const Output output{.shape = {rings * Terms::floats}, .scratch_bytes = bytes / Terms::images_in_four};
  return map_stack(context, images, others, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t fours = divide_up(batch.images.count, Terms::images_in_four);
    const auto first = step.read(batch.images);
    const auto second = others != nullptr ? step.read(batch.partners) : first;
    const auto parts = step.scratch<RingSums>(fours * rings * geometry.groups);
    step.begin();
    const Executor& executor = step.executor();
    const Terms terms{{first.get(), second.get(), batch.partners.count == 1, batch.images.count,
                       stored_shape(images.shape(), images.domain()).size()}};
    for_each_block<tile_side, 8, Four<float>>(executor, fours * geometry.groups * geometry.bands, tile_side,
                                              sizeof(typename SumBand<Terms>::Shared) / sizeof(Four<float>),
                                              SumBand<Terms>{geometry, terms, parts.get()});
    const WriteRing<Terms> write{terms, parts.get(), geometry.rings, geometry.groups, out.get()};
    if (geometry.groups > 32) return for_each_team<32>(executor, fours * rings, geometry.groups, write);
    for_each(executor, {rings}, fours, write);
  });
}

/// For a curve along the frequency, which has no pixel size.
void give_ring_width(Stack& curves, const Stack& images) {
  derive_headers(curves, images,
                 [side = static_cast<double>(longest_side(images.shape()))](const Header& source) {
                   Header header;
                   header.set(ring_width_key, 1 / (side * source.pixel_size().value_or(1)));
                   return header;
                 });
}

}  // namespace

Stack ring_means(Context& context, const Stack& images, std::int64_t rings) {
  if (images.domain() == Domain::real) return sum_rings<MeansOfRings<false>>(context, images, nullptr, rings);
  return sum_rings<MeansOfRings<true>>(context, images, nullptr, rings);
}

Stack ring_agreements(Context& context, const Stack& spectra, const Stack& others, std::int64_t rings) {
  return sum_rings<ProductsOfRings<false>>(context, spectra, &others, rings);
}

}  // namespace detail

using namespace detail;

Stack radial_profile(Context& context, const Stack& images) {
  if (images.domain() == Domain::real)
    return ring_means(context, images, shortest_side(images.shape()) / 2 + 1);
  Stack profiles = ring_means(context, images, longest_side(images.shape()) / 2 + 1);
  give_ring_width(profiles, images);
  return profiles;
}

Stack frc(Context& context, const Stack& images, const Stack& others) {
  require_alike("frc", images, others);
  require_partners("frc", images, others);
  const auto spectra = [&](const Stack& of) {
    return of.domain() == Domain::real ? precise_spectra(context, of) : of;
  };
  const Stack partners = others.size() == 1 ? spectra(others) : others;
  Stack curves = map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    const Stack second = spectra(partners_of(batch, position, partners));
    return sum_rings<ProductsOfRings<true>>(context, spectra(batch), &second,
                                            longest_side(images.shape()) / 2 + 1);
  });
  give_ring_width(curves, images);
  return curves;
}

Image radial_profile(Context& context, const Image& image) {
  return detail::only_image(radial_profile(context, Stack(image)));
}

Image frc(Context& context, const Image& image, const Image& other) {
  return detail::only_image(frc(context, Stack(image), Stack(other)));
}

double resolution(const Image& curve, double threshold) {
  const auto* width = curve.header().find<double>(detail::ring_width_key);
  if (width == nullptr || curve.shape().rank() != 1 || curve.shape().nx < 2)
    throw InvalidArgument("resolution needs a curve that frc has made");
  const std::vector<float> values = curve.to_vector();
  double before = 1;  // the means say nothing
  for (std::size_t ring = 1; ring < values.size(); before = values[ring++]) {
    if (values[ring] >= threshold) continue;
    return 1 / ((static_cast<double>(ring) - (threshold - values[ring]) / (before - values[ring])) * *width);
  }
  return 1 / (static_cast<double>(values.size() - 1) * *width);
}

}  // namespace imgcache
