// A thread takes one ring of a few images, and goes through the rows. In each it finds the run of columns
// that the ring has there, and reads it on both sides of both axes. Neighbouring threads so read neighbouring
// pixels, and no sum is shared, so the result does not depend on their order.

#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/rings.hpp>

#include "common/pixels.hpp"
#include "common/turns.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "ops/ring_sums.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr const char* ring_width_key = "ring_width";

/// The rows at one distance from the centre, by their offsets in an image, and a column's distance from it.
/// The centre, and the far side of an even axis, have no mirror image.
struct Mirrored {
  std::int64_t row;
  std::int64_t other_row;
  bool has_other_row;
  int column;
  bool has_other_column;
};

struct RingMean {
  double sum = 0;
  double count = 0;

  IMGCACHE_INLINE RingMean operator+(const RingMean& other) const {
    return {sum + other.sum, count + other.count};
  }
};

struct RingProduct {
  double cross = 0;
  double first = 0;
  double second = 0;

  IMGCACHE_INLINE RingProduct operator+(const RingProduct& other) const {
    return {cross + other.cross, first + other.first, second + other.second};
  }
};

IMGCACHE_INLINE double dot_product(Complex a, Complex b) { return double{a.re} * b.re + double{a.im} * b.im; }

struct MeanOfRing {
  using Sums = RingMean;
  static constexpr int floats = 1;

  IMGCACHE_INLINE static void write(const Sums& sums, float* to) {
    *to = sums.count > 0 ? static_cast<float>(sums.sum / sums.count) : 0.0F;
  }
};

struct PixelsOfRing : MeanOfRing {
  const float* centres;  ///< the centre column of the first row

  IMGCACHE_INLINE Sums operator()(std::int64_t start, const Mirrored& at) const {
    const auto both_sides = [&](std::int64_t row) {
      const float* const centre = centres + start + row;
      return centre[-at.column] + (at.has_other_column ? centre[at.column] : 0.0F);
    };
    const float sum = both_sides(at.row) + (at.has_other_row ? both_sides(at.other_row) : 0.0F);
    return {sum, (at.has_other_column ? 2.0 : 1.0) * (at.has_other_row ? 2.0 : 1.0)};
  }
};

/// Either an agreement, or the correlation that follows from it.
template <bool correlates>
struct ProductsOfRing {
  using Sums = RingProduct;
  static constexpr int floats = correlates ? 1 : 3;

  const Complex* spectra;
  const Complex* others;
  bool shared;  ///< one other serves all

  IMGCACHE_INLINE Sums operator()(std::int64_t start, const Mirrored& at) const {
    const double copies = at.has_other_column ? 2 : 1;  // the other half of the spectrum counts too
    const auto of = [&](std::int64_t row) {
      const Complex a = spectra[start + row + at.column];
      const Complex b = others[(shared ? 0 : start) + row + at.column];
      return Sums{copies * dot_product(a, b), copies * dot_product(a, a), copies * dot_product(b, b)};
    };
    return of(at.row) + (at.has_other_row ? of(at.other_row) : Sums());
  }

  IMGCACHE_INLINE static void write(const Sums& sums, float* to) {
    if constexpr (correlates) {
      const double norm = std::sqrt(sums.first * sums.second);
      *to = norm == 0 ? 0.0F : static_cast<float>(sums.cross / norm);
    } else {
      *reinterpret_cast<RingAgreement*>(to) = {static_cast<float>(sums.cross), static_cast<float>(sums.first),
                                               static_cast<float>(sums.second)};
    }
  }
};

struct PowerOfRing : MeanOfRing {
  const Complex* spectra;

  IMGCACHE_INLINE Sums operator()(std::int64_t start, const Mirrored& at) const {
    const double copies = at.has_other_column ? 2 : 1;
    const Complex a = spectra[start + at.row + at.column];
    const Complex b = at.has_other_row ? spectra[start + at.other_row + at.column] : Complex{0, 0};
    return {copies * (dot_product(a, a) + dot_product(b, b)), copies * (at.has_other_row ? 2 : 1)};
  }
};

struct RingGeometry {
  RingGeometry(Shape its_shape, Domain domain)
      : shape(to_int3(its_shape)),
        fourier(domain == Domain::fourier),
        groups(
            static_cast<int>(std::clamp<std::int64_t>((its_shape.ny / 2 + 1) * its_shape.nz / 16, 1, 512))) {
    if (!fourier) return;
    const auto longest = static_cast<double>(longest_side(its_shape));
    step_x = longest / shape.x;
    step_y = longest / shape.y;
    step_z = longest / shape.z;
    per_step_x = static_cast<float>(1 / step_x);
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
  bool fourier;
  int groups;  ///< of rows, which threads share
  /// In rings.
  double step_x = 1;
  double step_y = 1;
  double step_z = 1;
  float per_step_x = 1;
};

template <class Ring>
struct SumRing {
  RingGeometry geometry;
  Ring term;
  int rings;
  int count;
  typename Ring::Sums* to;

  static constexpr int team_size = 128;
  static constexpr int images_at_once = 4;  ///< which share the search for columns

  constexpr std::int64_t items() const { return divide_up(count, images_at_once) * geometry.groups * rings; }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t index) const {
    const std::int64_t end = std::min(items(), (index + 1) * team_size);
    for (std::int64_t item = index * team_size + team.rank(); item < end; item += Team::size) {
      const std::int64_t rest = item / rings;
      sum<(Team::size > 1)>(static_cast<int>(item % rings), static_cast<int>(rest % geometry.groups),
                            rest / geometry.groups * images_at_once);
    }
  }

  template <bool on_gpu>
  IMGCACHE_INLINE void sum(int ring, int group, std::int64_t first_image) const {
    const Int3 n = geometry.shape;
    const bool fourier = geometry.fourier;
    // A distance that is halfway between two rings belongs to the outer, however it was rounded.
    const auto bound = [](double radius) { return radius < 0 ? 0 : radius * radius * (1 - 1e-12); };
    const double inner = bound(ring - 0.5);
    const double outer = bound(ring + 0.5);
    const int distances = n.y / 2 + 1;
    const int width = fourier ? n.x / 2 + 1 : n.x;
    const std::int64_t image_size = std::int64_t{width} * n.y * n.z;
    const std::int64_t last_image = count - 1;
    typename Ring::Sums sums[images_at_once];
    const PixelWalk rows(distances, n.z, geometry.groups);  // x is the distance along y, and y the section
    for (PixelPosition row = rows.start(group); row.z == 0; rows.advance(row)) {
      const double y = row.x * geometry.step_y;
      const double z = (fourier ? signed_index(row.y, n.z) : row.y - n.z / 2) * geometry.step_z;
      const double height = y * y + z * z;
      if (height >= outer) continue;
      const std::int64_t section = std::int64_t{row.y} * n.y;
      const int centre = fourier ? 0 : n.y / 2;
      Mirrored at{(section + wrap(centre - row.x, n.y)) * width, (section + centre + row.x) * width,
                  row.x > 0 && 2 * row.x < n.y, geometry.first_column(inner - height), false};
      for (const int end = geometry.first_column(outer - height); at.column < end; ++at.column) {
        at.has_other_column = at.column > 0 && 2 * at.column < n.x;
        IMGCACHE_UNROLL
        for (int i = 0; i < images_at_once; ++i) {
          // On a GPU, repeating the last image is quicker than a branch between the loads.
          if (on_gpu || first_image + i < count)
            sums[i] = sums[i] + term(std::min(first_image + i, last_image) * image_size, at);
        }
      }
    }
    IMGCACHE_UNROLL
    for (int i = 0; i < images_at_once; ++i) {
      if (first_image + i < count) to[((first_image + i) * geometry.groups + group) * rings + ring] = sums[i];
    }
  }
};

template <class Ring>
struct WriteRing {
  const typename Ring::Sums* parts;
  int rings;
  int groups;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    typename Ring::Sums sums;
    for (int group = 0; group < groups; ++group)
      sums = sums + parts[(site.image * groups + group) * rings + site.x];
    Ring::write(sums, to + site.flat * Ring::floats);
  }
};

/// `make_term(images, others, whether one other serves all)` gives a batch's Ring, which gives the terms of
/// its sums.
template <class Ring, class MakeTerm>
Stack sum_rings(Context& context, const Stack& images, const Stack* others, std::int64_t rings,
                const MakeTerm& make_term) {
  using Sums = typename Ring::Sums;
  const RingGeometry geometry(images.shape(), images.domain());
  const Output output{.shape = {rings * Ring::floats},
                      .scratch_bytes = bytes_of<Sums>(rings * geometry.groups)};
  return map_stack(context, images, others, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const auto first = step.read(batch.images);
    const auto second = others != nullptr ? step.read(batch.partners) : first;
    const auto parts = step.scratch<Sums>(count * rings * geometry.groups);
    step.begin();
    const SumRing<Ring> body{geometry, make_term(first.get(), second.get(), batch.partners.count == 1),
                             static_cast<int>(rings), static_cast<int>(count), parts.get()};
    constexpr int size = SumRing<Ring>::team_size;
    for_each_team<size>(step.executor(), divide_up(body.items(), size), 64 * size, body);
    for_each(step.executor(), {rings}, count,
             WriteRing<Ring>{parts.get(), static_cast<int>(rings), geometry.groups, out.get()});
  });
}

template <bool correlates>
Stack compare_spectra(Context& context, const Stack& spectra, const Stack& others, std::int64_t rings) {
  using Ring = ProductsOfRing<correlates>;
  return sum_rings<Ring>(
      context, spectra, &others, rings, [&](const float* own, const float* other, bool shared) {
        return Ring{reinterpret_cast<const Complex*>(own), reinterpret_cast<const Complex*>(other), shared};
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
  if (images.domain() == Domain::real) {
    return sum_rings<PixelsOfRing>(context, images, nullptr, rings,
                                   [&](const float* pixels, const float*, bool) {
                                     return PixelsOfRing{{}, pixels + images.shape().nx / 2};
                                   });
  }
  return sum_rings<PowerOfRing>(context, images, nullptr, rings, [](const float* floats, const float*, bool) {
    return PowerOfRing{{}, reinterpret_cast<const Complex*>(floats)};
  });
}

Stack ring_agreements(Context& context, const Stack& spectra, const Stack& others, std::int64_t rings) {
  return compare_spectra<false>(context, spectra, others, rings);
}

}  // namespace detail

Stack radial_profile(Context& context, const Stack& images) {
  using namespace detail;
  if (images.domain() == Domain::real)
    return ring_means(context, images, shortest_side(images.shape()) / 2 + 1);
  Stack profiles = ring_means(context, images, longest_side(images.shape()) / 2 + 1);
  give_ring_width(profiles, images);
  return profiles;
}

Stack frc(Context& context, const Stack& images, const Stack& others) {
  using namespace detail;
  require_alike("frc", images, others);
  require_partners("frc", images, others);
  const auto spectra = [&](const Stack& of) { return of.domain() == Domain::real ? fft(context, of) : of; };
  const Stack partners = others.size() == 1 ? spectra(others) : others;
  Stack curves = map_batches(context, images, [&](const Stack& batch, std::int64_t position) {
    return compare_spectra<true>(context, spectra(batch), spectra(partners_of(batch, position, partners)),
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
