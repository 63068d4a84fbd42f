#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "drift/separable.hpp"

namespace imgcache::detail {
namespace {

constexpr int filter_taps = 16;
constexpr int middle_tap = filter_taps / 2 - 1;

/// Along one axis, result i is the sum of the taps times the pixels from stride * i + offset on.
struct AxisFilter {
  std::array<float, filter_taps> taps;
  int offset;
  bool copies;  ///< the middle tap's pixel, as taps of 0 would spread a NaN
};

struct PlaneFilter {
  AxisFilter x;
  AxisFilter y;
};

AxisFilter filter_at(double place) {
  constexpr double farthest = 1e9;
  const double whole = std::floor(place);
  return {sinc_taps<filter_taps>(place - whole),
          static_cast<int>(std::clamp(whole, -farthest, farthest)) - middle_tap, place == whole};
}

/// A block filters a tile: each thread a column of a band of rows, from registers into shared memory, and
/// then runs of four along the rows.
template <int Stride, bool Corrects>
struct FilterTile {
  static constexpr int width = 128;
  static constexpr int band_rows = 16;
  static constexpr int columns = 112 / Stride;
  static constexpr int rows = 32 / Stride;
  static constexpr int threads = width * rows / band_rows;
  static constexpr int column_length = (band_rows - 1) * Stride + filter_taps;
  static constexpr int shared_fours = rows * width / 4;

  const FrameSlot* slots;
  const PlaneFilter* filters;  ///< one for each frame, or for all if they are halved
  const float* factors;
  float base;
  Int3 from;
  Int3 to;
  PixelType type;
  unsigned frames;
  unsigned tiles;  ///< of a frame

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item, FourPixels<float>* shared) const {
    // With a correction, the frames of one tile run together, so that its factors are read from memory once.
    const auto number = static_cast<unsigned>(item);
    const unsigned frame = Corrects ? number % frames : number / tiles;
    const unsigned tile = Corrects ? number / frames : number % tiles;
    const auto across = static_cast<unsigned>(divide_up(to.x, columns));
    const auto down = static_cast<unsigned>(divide_up(to.y, rows));
    const Int3 corner{static_cast<int>(tile % across) * columns,
                      static_cast<int>(tile / across % down) * rows, static_cast<int>(tile / across / down)};
    const FrameSlot slot = slots[frame];
    const PlaneFilter& own = filters[Stride == 1 ? frame : 0];
    for (int i = team.rank(); i < threads; i += team.members()) {
      const int top = i / width * band_rows;
      filter_column(slot, own, {corner.x, corner.y + top, corner.z}, i % width,
                    reinterpret_cast<float*>(shared) + top * width);
    }
    team.synchronize();
    const AxisFilter filter = own.x;
    for (int run = team.rank(); run < rows / 2 * (columns / 4); run += team.members()) {
      const int row = run / (columns / 4);
      const int four = run % (columns / 4);
      const Int3 at{corner.x + 4 * four, corner.y + row, corner.z};
      if (at.x < to.x && at.y < to.y)
        filter_run(slot, filter, shared + row * (width / 4) + four * Stride, at);
    }
  }

  IMGCACHE_INLINE void filter_column(const FrameSlot& slot, const PlaneFilter& filters_of_frame, Int3 corner,
                                     int column, float* shared) const {
    const AxisFilter filter = filters_of_frame.y;
    const int x = within_edges(corner.x * Stride + filters_of_frame.x.offset + column, from.x);
    const int top = corner.y * Stride + filter.offset;
    const auto place = [&](int row) {
      return static_cast<unsigned>(within_edges(top + row, from.y)) * from.x + x;
    };
    float values[column_length];
    with_pixels(slot, [&](const auto* pixels) IMGCACHE_FUSED {
      pixels += std::int64_t{corner.z} * from.y * from.x;
      IMGCACHE_UNROLL
      for (int row = 0; row < column_length; ++row) values[row] = pixels[place(row)];
    });
    if constexpr (Corrects) {
      IMGCACHE_UNROLL
      for (int row = 0; row < column_length; ++row)
        values[row] = corrected(values[row], factors[place(row)], base);
    }
    float sums[band_rows]{};
    IMGCACHE_UNROLL
    for (int tap = 0; tap < filter_taps; ++tap) {
      IMGCACHE_UNROLL
      for (int row = 0; row < band_rows; ++row) sums[row] += filter.taps[tap] * values[row * Stride + tap];
    }
    IMGCACHE_UNROLL
    for (int row = 0; row < band_rows; ++row)
      shared[row * width + column] = Stride == 1 && filter.copies ? values[row + middle_tap] : sums[row];
  }

  IMGCACHE_INLINE void filter_run(const FrameSlot& slot, const AxisFilter& filter,
                                  const FourPixels<float>* row, Int3 at) const {
    constexpr int fours = (3 * Stride + filter_taps + 3) / 4;
    // Two runs, half a tile apart in y, share the work of finding their place.
    float sums[2][4]{};
    IMGCACHE_UNROLL
    for (int half = 0; half < 2; ++half) {
      float values[4 * fours];
      IMGCACHE_UNROLL
      for (int i = 0; i < fours; ++i) {
        const FourPixels<float> loaded = row[half * (shared_fours / 2) + i];
        for (int j = 0; j < 4; ++j) values[4 * i + j] = loaded.of[j];
      }
      IMGCACHE_UNROLL
      for (int tap = 0; tap < filter_taps; ++tap) {
        for (int i = 0; i < 4; ++i) sums[half][i] += filter.taps[tap] * values[i * Stride + tap];
      }
      for (int i = 0; i < 4 && Stride == 1 && filter.copies; ++i) sums[half][i] = values[i + middle_tap];
    }
    with_result(slot, Stride == 1 ? type : PixelType::float32, [&](auto* pixels) IMGCACHE_FUSED {
      using T = std::remove_pointer_t<decltype(pixels)>;
      pixels += (std::int64_t{at.z} * to.y + at.y) * to.x + at.x;
      IMGCACHE_UNROLL
      for (int half = 0; half < 2; ++half, pixels += rows / 2 * to.x) {
        if (at.y + half * (rows / 2) >= to.y) return;
        FourPixels<T> run;
        for (int i = 0; i < 4; ++i) run.of[i] = stored_as<T>(sums[half][i]);
        if (at.x + 4 <= to.x && reinterpret_cast<std::uintptr_t>(pixels) % sizeof(run) == 0) {
          *reinterpret_cast<FourPixels<T>*>(pixels) = run;
          continue;
        }
        for (int i = 0; i < 4; ++i) {
          if (at.x + i < to.x) pixels[i] = run.of[i];
        }
      }
    });
  }
};

struct FilterAlongZ {
  const FrameSlot* slots;
  const AxisFilter* filters;
  Int3 from;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const AxisFilter& filter = filters[site.image];
    float sum = 0;
    with_pixels(slots[site.image], [&](const auto* pixels) IMGCACHE_FUSED {
      const auto at = [&](int tap) -> float {
        const std::int64_t z = within_edges(site.z + filter.offset + tap, from.z);
        return pixels[(z * from.y + site.y) * from.x + site.x];
      };
      for (int tap = 0; tap < filter_taps; ++tap) sum += filter.taps[tap] * at(tap);
      if (filter.copies) sum = at(middle_tap);
    });
    static_cast<float*>(slots[site.image].to)[site.within] = sum;
  }
};

template <int Stride, class FilterOf>
Stack filter_planes(Context& context, const Stack& frames, const FilterOf& filter_of, Shape shape,
                    PixelType type, const Correction& correction) {
  using Tile = FilterTile<Stride, false>;
  const std::int64_t tiles = divide_up(shape.nx, Tile::columns) * divide_up(shape.ny, Tile::rows) * shape.nz;
  const bool corrects = correction.factors.entry != nullptr;
  return map_groups(context, frames, shape, type, sizeof(PlaneFilter), [&](FrameGroup& group) {
    std::vector<PlaneFilter> filters(Stride == 1 ? group.count : 1);
    for (std::int64_t i = 0; i < std::ssize(filters); ++i) filters[i] = filter_of(group.first + i);
    const auto table = group.table(filters);
    const auto factors = corrects ? group.step.read(correction.factors) : Step::Ref<const float>();
    group.begin();
    const auto filter = [&]<bool Corrects>(std::bool_constant<Corrects> /*corrects*/) {
      // As many blocks as fit without spilling registers.
      for_each_block<Tile::threads, Stride == 1 ? (Corrects ? 2 : 3) : 4, FourPixels<float>>(
          group.executor(), tiles * group.count, Tile::threads, Tile::shared_fours,
          FilterTile<Stride, Corrects>{group.slots(), table.get(), Corrects ? factors.get() : nullptr,
                                       correction.base, to_int3(frames.shape()), to_int3(shape), type,
                                       static_cast<unsigned>(group.count), static_cast<unsigned>(tiles)});
    };
    corrects ? filter(std::true_type()) : filter(std::false_type());
  });
}

}  // namespace

Stack displaced_frames(Context& context, const Stack& frames, std::span<const Shift> displacements,
                       const FrameRegion& region, PixelType type) {
  const auto at = [](std::int64_t corner, double by) { return filter_at(static_cast<double>(corner) + by); };
  const Shape shape = frames.shape();
  const auto in_plane = [&](std::int64_t frame) {
    return PlaneFilter{at(region.corner.x, displacements[frame].dx),
                       at(region.corner.y, displacements[frame].dy)};
  };
  if (shape.nz == 1) return filter_planes<1>(context, frames, in_plane, region.shape, type, {});

  std::vector<AxisFilter> along_z;
  for (const Shift& by : displacements) along_z.push_back(at(region.corner.z, by.dz));
  const Shape slab{shape.nx, shape.ny, region.shape.nz};
  const Stack slabs =
      map_groups(context, frames, slab, PixelType::float32, sizeof(AxisFilter), [&](FrameGroup& group) {
        const auto table = group.rows(along_z);
        group.begin();
        for_each(group.executor(), slab, group.count,
                 FilterAlongZ{group.slots(), table.get(), to_int3(shape)});
      });
  return filter_planes<1>(context, slabs, in_plane, region.shape, type, {});
}

Stack reduced_frames(Context& context, const Stack& frames, int halvings, const Correction& correction) {
  const Shape shape = frames.shape();
  const auto for_all = [](const AxisFilter& filter) {
    return [filter](std::int64_t /*frame*/) { return PlaneFilter{filter, filter}; };
  };
  if (halvings == 0)
    return filter_planes<1>(context, frames, for_all(filter_at(0)), shape, PixelType::float32, correction);
  if (halvings == 1) {
    return filter_planes<2>(context, frames, for_all({sinc_taps<filter_taps>(0.5, 2), -middle_tap, false}),
                            {shape.nx / 2, shape.ny / 2, shape.nz}, PixelType::float32, correction);
  }
  return in_parts(context, frames, [&](const Stack& part) {
    return reduced_frames(context, reduced_frames(context, part, 1, correction), halvings - 1);
  });
}

}  // namespace imgcache::detail
