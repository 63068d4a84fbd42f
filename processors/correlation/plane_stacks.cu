// The maps of volumes. The planes are transformed by the kernels of 2D maps, which stop half way. One pass
// then transforms along z, multiplies and transforms back, and the same kernels finish. cuFFT takes seven
// passes.

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {
namespace {

constexpr int depth_lines = 16;
constexpr int depth_threads = 256;

/// An item is a tile of neighbouring lines along z. The volumes take turns, so that they share their factors
/// in the cache.
struct MultiplyAlongZ {
  MapProblem planes;
  Split z;

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t item, Complex* phases) const {
    const int volumes = planes.count / z.length();
    const int pitch = planes.ny() * planes.x.columns();
    const std::int64_t size = std::int64_t{pitch} * z.length();
    const std::int64_t volume = item % volumes;
    const int first = static_cast<int>(item / volumes) * depth_lines;
    const int lines = std::min(int{depth_lines}, pitch - first);
    Complex* const spectrum = planes.spectra + volume * size + first;
    Complex* const work = phases + z.length();
    fill_round_phases(team, z, phases);
    team.synchronize();

    with_radix<largest_block_radix>(z.a, EvenRadices::First(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, z.b, lines, [&](int lane, int line) IMGCACHE_FUSED {
        Complex values[decltype(a)::value];
        unrolled<a>([&](auto i) { values[i] = spectrum[(i * z.b + lane) * pitch + line]; });
        small_dft<-1>(values);
        unrolled<a>([&](auto k) {
          work[(k * z.b + lane) * depth_lines + line] = values[k] * phases[k * z.b + lane];
        });
      });
    });
    team.synchronize();
    with_radix<largest_block_radix>(z.b, EvenRadices::Second(), [&](auto b) IMGCACHE_FUSED {
      share_items(team, z.a, lines, [&](int k, int line) IMGCACHE_FUSED {
        multiply_run<decltype(b)::value>(
            {work + k * b * depth_lines + line, depth_lines}, [&](auto& values) IMGCACHE_FUSED {
              if (planes.factors == nullptr)
                return square_values(values,
                                     0.25F / static_cast<float>(planes.nx() * planes.ny() * z.length()));
              const Complex* const factors =
                  planes.factors + (planes.one_factor ? 0 : volume * size) + k * b * pitch + first + line;
              unrolled<b>([&](auto l) { values[l] = values[l] * factors[l * pitch]; });
            });
      });
    });
    team.synchronize();
    with_radix<largest_block_radix>(z.a, EvenRadices::First(), [&](auto a) IMGCACHE_FUSED {
      share_items(team, z.b, lines, [&](int lane, int line) IMGCACHE_FUSED {
        Complex values[decltype(a)::value];
        unrolled<a>([&](auto k) {
          values[k] = work[(k * z.b + lane) * depth_lines + line] * conj(phases[k * z.b + lane]);
        });
        small_dft<1>(values);
        const int moved = planes.centred ? z.length() / 2 : 0;
        unrolled<a>([&](auto i) {
          spectrum[(i * z.b + lane + (i < a / 2 ? moved : -moved)) * pitch + line] = values[i];
        });
      });
    });
  }
};

}  // namespace

void multiply_along_z(const Executor& executor, const MapProblem& planes, Split z) {
  const std::int64_t tiles = divide_up(std::int64_t{planes.ny()} * planes.x.columns(), depth_lines);
  const int threads = std::min(depth_threads, depth_lines * (std::max(z.a, z.b) + 1) / 32 * 32);
  for_each_block<depth_threads, 4, Complex>(executor, tiles * (planes.count / z.length()), threads,
                                            std::int64_t{z.length()} * (depth_lines + 1),
                                            MultiplyAlongZ{planes, z});
}

}  // namespace imgcache::detail
