#pragma once

// cuFFT passes through memory five times for a correlation. Here a block keeps one image in shared memory
// from its pixels to its map, so memory is read once and written once.

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {

/// Shared memory: ny / 2 complex rows, then the phases along x and y.
struct SharedImage {
  /// Odd, against bank conflicts. The two frequencies that are their own opposites get a spare place each.
  static constexpr int pitch(const MapProblem& problem) { return problem.nx() + 3; }
  static constexpr int size(const MapProblem& problem) {
    return problem.ny() / 2 * pitch(problem) + problem.nx() + problem.ny();
  }
};

/// Into the L2 cache. The few blocks of a multiprocessor cannot hide the wait for their pixels from each
/// other.
template <class Team>
IMGCACHE_INLINE void prefetch([[maybe_unused]] Team team, [[maybe_unused]] const float* pixels,
                              [[maybe_unused]] std::int64_t count) {
#ifdef __CUDA_ARCH__
  constexpr int line = 32;
  for (int i = team.rank() * line; i < count; i += team.members() * line)
    asm("prefetch.global.L2 [%0];" ::"l"(pixels + i));
#endif
}

/// Leaves the last round to `finish(team, problem, image, shared, phases along x)`.
template <class Size, class Finish>
struct WholeImage {
  MapProblem given;
  Finish finish;
  int resident;  ///< the blocks that run at once, and so how far on the next image of each is

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t image, Complex* shared) const {
    const MapProblem problem = Size::known(given);
    const Split x = problem.x;
    const Split y = problem.y;
    const int rows = problem.ny() / 2;
    const int pitch = SharedImage::pitch(problem);
    Complex* const x_phases = shared + rows * pitch;
    Complex* const y_phases = x_phases + problem.nx();
    const auto first_round = [&](Split split, const auto& body) IMGCACHE_FUSED {
      with_radix<largest_block_radix>(split.a, typename Size::First(), body);
      team.synchronize();
    };
    const auto second_round = [&](Split split, const auto& body) IMGCACHE_FUSED {
      with_radix<largest_block_radix>(split.b, typename Size::Second(), body);
      team.synchronize();
    };
    const auto along_rows = [&](auto sign) IMGCACHE_FUSED {
      second_round(x, [&](auto b) IMGCACHE_FUSED {
        share_items(team, x.a, rows, [&](int k, int row) IMGCACHE_FUSED {
          const Strided run{shared + row * pitch + k * b, 1};
          transform_run<decltype(sign)::value, decltype(b)::value>(run, run);
        });
      });
    };
    const auto in_rows = [&](int column) {
      const int own = x.position_of(column);
      return ColumnPlaces{{shared + own, pitch}, {shared + x.opposite(own), pitch}};
    };
    const auto at_work = [&](int column) {
      ColumnPlaces places = in_rows(column);
      if (places.own.first == places.opposite.first)
        places.opposite.first = shared + problem.nx() + (places.own.first == shared ? 1 : 0);
      return places;
    };

    fill_round_phases(team, x, x_phases);
    fill_round_phases(team, y, y_phases);
    team.synchronize();
    if (problem.part != MapProblem::Part::from_spectra) {
      first_round(x, [&](auto a) IMGCACHE_FUSED {
        share_items(team, rows, x.b, [&](int row, int lane) IMGCACHE_FUSED {
          begin_row<decltype(a)::value>(problem.images + image * problem.image_shape.size(),
                                        problem.image_shape, row, rows, lane, x.b, x_phases,
                                        shared + row * pitch);
        });
      });
      along_rows(std::integral_constant<int, -1>());
      first_round(y, [&](auto a) IMGCACHE_FUSED {
        share_items(team, y.b, x.columns(), [&](int lane, int column) IMGCACHE_FUSED {
          begin_column<decltype(a)::value>(in_rows(column), at_work(column), lane, y.b, y_phases);
        });
      });
    }
    second_round(y, [&](auto b) IMGCACHE_FUSED {
      share_items(team, y.a, x.columns(), [&](int k, int column) IMGCACHE_FUSED {
        if (problem.part != MapProblem::Part::whole)
          return transform_plane_run<decltype(b)::value>(run_of(at_work(column), y, k), problem, image,
                                                         column, k);
        multiply_run<decltype(b)::value>(run_of(at_work(column), y, k), [&](auto& values) IMGCACHE_FUSED {
          multiply_values(values, problem, image, column, k);
        });
      });
    });
    if (problem.part == MapProblem::Part::to_spectra) return;
    if (problem.part == MapProblem::Part::whole && image + resident < problem.count)
      prefetch(team, problem.images + (image + resident) * problem.image_shape.size(),
               problem.image_shape.size());
    first_round(y, [&](auto a) IMGCACHE_FUSED {
      share_items(team, y.b, x.columns(), [&](int lane, int column) IMGCACHE_FUSED {
        end_column<decltype(a)::value>(at_work(column), at_work(column), lane, y.b, y_phases);
      });
    });
    along_rows(std::integral_constant<int, 1>());
    finish(team, problem, image, shared, x_phases);
  }
};

/// The last round, for a `finish`. `store_for(row)` gives end_row() its store.
template <class Size, class Team, class StoreFor>
IMGCACHE_INLINE void end_rows(Team team, const MapProblem& problem, const Complex* shared,
                              const Complex* phases, const StoreFor& store_for) {
  with_radix<largest_block_radix>(problem.x.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
    share_items(team, problem.ny() / 2, problem.x.b, [&](int row, int lane) IMGCACHE_FUSED {
      end_row<decltype(a)::value>(shared + row * SharedImage::pitch(problem), lane, problem.x.b, phases,
                                  problem.centred, store_for(row));
    });
  });
}

template <class Size, class Finish>
void run_whole_images(const Executor& executor, const MapProblem& problem, const Finish& finish) {
  // As many blocks as shared memory holds share a multiprocessor's 1,024 threads.
  const std::int64_t bytes = bytes_of<Complex>(SharedImage::size(problem));
  const auto blocks =
      static_cast<int>(std::clamp<std::int64_t>(executor.device().shared_bytes / (bytes + 1024), 1, 8));
  const int threads = 32 / blocks * 32;
  for_each_block<1024, 1, Complex>(
      executor, problem.count, threads, SharedImage::size(problem),
      WholeImage<Size, Finish>{problem, finish, blocks * executor.device().multiprocessors});
}

}  // namespace imgcache::detail
