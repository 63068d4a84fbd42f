#include <vector>

#include "common/turns.hpp"
#include "device/launch.cuh"
#include "drift/bands.hpp"
#include "drift/interpolation.hpp"
#include "fft/plans.hpp"
#include "peaks/maxima.hpp"

namespace imgcache::detail {
namespace {

/// One window of one frame.
struct Cut {
  Int3 corner;      ///< with the whole pixels of its move
  Vector fraction;  ///< the rest of the move
  Vector turns;     ///< of the phase at frequency 1, which takes the whole pixels back
  float scale;
};

/// A thread takes a few pixels of a column.
struct CutWindows {
  static constexpr int run = 8;

  const FrameSlot* slots;
  const Cut* cuts;
  Int3 from;
  Int3 size;
  Int3 box;
  Vector per_taper;
  unsigned windows;
  float* to;

  IMGCACHE_INLINE float weight(int at, int axis, const Cut& cut) const {
    const float place = static_cast<float>(at) + 0.5F - cut.fraction[axis];
    const float edge = std::min(place, static_cast<float>(along(size, axis)) - place) * per_taper[axis];
    return edge >= 1 ? 1 : edge <= 0 ? 0 : 0.5F - 0.5F * unit_turn(edge / 2).re;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Cut cut = cuts[site.image];
    const float across = cut.scale * weight(site.x, 0, cut) * (box.z > 1 ? weight(site.z, 2, cut) : 1);
    const float* const column =
        static_cast<const float*>(slots[static_cast<unsigned>(site.image) / windows].from) +
        std::int64_t{within_edges(cut.corner.z + site.z, from.z)} * from.y * from.x +
        within_edges(cut.corner.x + site.x, from.x);
    const int top = site.y * run;
    float values[run];
    IMGCACHE_UNROLL
    for (int i = 0; i < run; ++i)
      values[i] =
          across != 0 ? column[std::int64_t{within_edges(cut.corner.y + top + i, from.y)} * from.x] : 0;
    float* const out = to + ((site.image * box.z + site.z) * box.y + top) * box.x + site.x;
    IMGCACHE_UNROLL
    for (int i = 0; i < run; ++i) {
      if (top + i < box.y) out[std::int64_t{i} * box.x] = values[i] * across * weight(top + i, 1, cut);
    }
  }
};

/// Takes the background from the spectra, and gathers their bands. `Removed` is the larger of
/// FrequencyBand's.
template <int Removed, bool AlongZ>
struct GatherBands {
  static constexpr int terms = 2 * Removed + 2;

  const Complex* spectra;
  const Coefficient* coefficients;
  const Cut* cuts;
  const Leak* x_leaks;
  const Leak* y_leaks;
  const Leak* z_leaks;
  Int3 size;
  Int3 box;
  Vector per_box;
  int windows;
  const FrameSlot* slots;

  /// Along one axis, the result is a sum over the frequency itself and those that are removed.
  struct Terms {
    int frequency[terms];
    Complex factor[terms];
  };

  IMGCACHE_INLINE Terms terms_of(int k, int axis, const Leak* leaks, const Cut& cut) const {
    const float centre = (static_cast<float>(along(size, axis) - 1) / 2 + cut.fraction[axis]) * per_box[axis];
    const float* const leak = leaks[std::abs(k)].data();
    Terms result{{k}, {{1, 0}}};
    IMGCACHE_UNROLL
    for (int j = -Removed; j <= Removed; ++j) {
      result.frequency[j + Removed + 1] = j;
      result.factor[j + Removed + 1] =
          unit_turn(static_cast<float>(j - k) * centre) * -leak[k < 0 ? 1 - j : 1 + j];
    }
    return result;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const std::int64_t item = site.image * windows + site.y;
    const Cut cut = cuts[item];
    const Coefficient k = coefficients[site.x];
    const int pitch = box.x / 2 + 1;
    const Complex* const spectrum = spectra + item * box.z * box.y * pitch;
    const auto stored = [&](int x, int y, int z) {
      return spectrum[(std::int64_t{z < 0 ? z + box.z : z} * box.y + (y < 0 ? y + box.y : y)) * pitch + x];
    };
    const Complex of_plane = AlongZ ? terms_of(k.z, 2, z_leaks, cut).factor[Removed + 1] : Complex{};
    const auto at = [&](int x, int y, bool opposite) {
      const auto read = [&](int z) { return opposite ? conj(stored(-x, -y, -z)) : stored(x, y, z); };
      return AlongZ ? read(k.z) + of_plane * read(0) : read(k.z);
    };
    const Terms x = terms_of(k.x, 0, x_leaks, cut);
    const Terms y = terms_of(k.y, 1, y_leaks, cut);
    Complex sum{};
    IMGCACHE_UNROLL
    for (int j = 0; j < terms; ++j) {
      Complex row{};
      IMGCACHE_UNROLL
      for (int i = 0; i < terms; ++i) {
        row = row + x.factor[i] * at(x.frequency[i], y.frequency[j], Removed == 1 && i == 1);
      }
      sum = sum + y.factor[j] * row;
    }
    static_cast<Complex*>(slots[site.image].to)[site.within] =
        sum * unit_turn(dot(frequency_of(k), cut.turns));
  }
};

}  // namespace

PlacedBands cut_bands(Context& context, const ScaledFrames& frames, const FrequencyBand& band,
                      const Windows& windows, const std::vector<Point>& moves, std::optional<int> rings) {
  Vector per_taper{};
  Vector per_box{};
  double weight = 1;
  for (int axis = 0; axis < band.box.rank(); ++axis) {
    per_taper[axis] = static_cast<float>(1 / windows.taper[axis]);
    per_box[axis] = 1 / static_cast<float>(side_of(band.box, axis));
    weight *= static_cast<double>(side_of(windows.size, axis)) - 1.25 * windows.taper[axis];
  }
  const auto unit = static_cast<float>(1 / std::sqrt(weight));
  const std::int64_t count = windows.count();
  std::vector<Cut> cuts(moves.size());
  for (std::int64_t i = 0; i < std::ssize(cuts); ++i) {
    int whole[3];
    for (int axis = 0; axis < 3; ++axis) {
      whole[axis] = static_cast<int>(std::rint(moves[i][axis]));
      cuts[i].fraction[axis] = static_cast<float>(moves[i][axis] - whole[axis]);
      cuts[i].turns[axis] = -static_cast<float>(whole[axis]) * per_box[axis];
    }
    const Offset corner = windows.corners[i % count];
    cuts[i].corner = to_int3({corner.x + whole[0], corner.y + whole[1], corner.z + whole[2]});
    cuts[i].scale = frames.scales[i / count] * unit;
  }
  const auto x_leaks = background_leaks(band, windows, 0);
  const auto y_leaks = background_leaks(band, windows, 1);
  const auto z_leaks = background_leaks(band, windows, 2);

  const Shape box = band.box;
  const Shape rows{band.starts[rings.value_or(band.rings())], count};
  const auto cut = [&](FrameGroup& group) {
    const std::int64_t items = group.count * count;
    const auto table = group.rows(cuts, count);
    const auto along_x = group.table(x_leaks);
    const auto along_y = group.table(y_leaks);
    const auto along_z = group.table(z_leaks);
    const auto list = group.step.read(band.coefficients);
    const auto boxes = group.step.scratch<float>(items * box.size());
    const auto spectra = group.step.scratch<Complex>(items * spectrum_shape(box).size());
    const ForwardFft transform(group.step, box, items);
    group.begin();
    for_each(group.executor(), {box.nx, divide_up(box.ny, CutWindows::run), box.nz}, items,
             CutWindows{group.slots(), table.get(), to_int3(frames.images.shape()), to_int3(windows.size),
                        to_int3(box), per_taper, static_cast<unsigned>(count), boxes.get()});
    transform(boxes.get(), spectra.get());
    const auto gather = [&]<int Removed, bool AlongZ>(GatherBands<Removed, AlongZ>* /*kind*/) {
      for_each(group.executor(), rows, group.count,
               GatherBands<Removed, AlongZ>{spectra.get(), reinterpret_cast<const Coefficient*>(list.get()),
                                            table.get(), along_x.get(), along_y.get(), along_z.get(),
                                            to_int3(windows.size), to_int3(box), per_box,
                                            static_cast<int>(count), group.slots()});
    };
    if (band.removed.z == 0) return gather(static_cast<GatherBands<1, true>*>(nullptr));
    if (band.removed.x + band.removed.y == 0) return gather(static_cast<GatherBands<0, false>*>(nullptr));
    gather(static_cast<GatherBands<1, false>*>(nullptr));
  };
  return {map_groups(context, frames.images, {2 * rows.nx, rows.ny}, PixelType::float32,
                     3 * count * spectrum_bytes(box), cut),
          windows, moves, std::vector<bool>(frames.size())};
}

}  // namespace imgcache::detail
