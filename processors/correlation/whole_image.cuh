#pragma once

// cuFFT passes through memory five times for a correlation. Here an image stays in shared memory from its
// pixels to its map, so memory is read once and written once.

#include "correlation/shared_image.cuh"
#include "device/early_launch.cuh"

namespace imgcache::detail {

/// Leaves the last round to `finish(team, problem, image, shared image)`.
template <class Size, class Spread, class Finish>
struct WholeImage {
  MapProblem given;
  Finish finish;
  int resident;  ///< the images under way at once, and so how far on the next of this multiprocessor is

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t block, Complex* memory) const {
    admit_next_kernel();
    const MapProblem problem = Size::known(given);
    const SharedImage<Size, Spread> shared(problem, memory);
    if (Spread::operands > 1) {
      prefetch_rows(team, problem, shared, problem.images);
      prefetch_rows(team, problem, shared, given.partners);
    }
    shared.fill_phases(team, problem);
    correlate(team, problem, Spread::image_of(block), shared);
  }

  template <class Team>
  IMGCACHE_INLINE void prefetch_rows(Team team, const MapProblem& problem,
                                     const SharedImage<Size, Spread>& shared, const float* pixels) const {
    if (!Spread::is_cluster) return prefetch(team, pixels, problem.image_shape.size());
    constexpr int line = 32;
    const int run = shared.lanes * problem.nx();
    share_items(team, problem.y.a, (run - 1) / line + 1, [&](int i, int part) {
      prefetch(SoloTeam(), pixels + (i * shared.b + shared.first_lane) * problem.nx() + part * line, 1);
    });
  }

  template <class Team>
  IMGCACHE_INLINE void correlate(Team team, const MapProblem& problem, std::int64_t image,
                                 const SharedImage<Size, Spread>& shared) const {
    constexpr int operands = Spread::operands;
    const Split x = problem.x;
    const Split y = problem.y;
    const auto everyone = Spread::everyone(team);
    const auto first_round = [&](Split split, const auto& body) IMGCACHE_FUSED {
      with_radix<Size::largest_in_block>(split.a, typename Size::First(), body);
    };
    const auto second_round = [&](Split split, const auto& body) IMGCACHE_FUSED {
      with_radix<Size::largest_in_block>(split.b, typename Size::Second(), body);
    };
    const auto along_rows = [&](auto sign) IMGCACHE_FUSED {
      second_round(x, [&](auto b) IMGCACHE_FUSED {
        shared.template share_rows<true>(
            team, sign < 0 ? operands : 1, x.a,
            [&](int /*operand*/, int /*index*/, Complex* row, int k) IMGCACHE_FUSED {
              shared.template transform_in_row<decltype(sign)::value, decltype(b)::value>(row, k);
            });
      });
      team.synchronize();
    };
    const auto in_rows = [&](int operand, int column) {
      Complex* const start = shared.first + operand * shared.operand_size;
      const int own =
          Size::keeps_order ? column * x.b - quotient(column, x.a) * (x.length() - 1) : x.position_of(column);
      return ColumnPlaces{{start + own, shared.pitch}, {start + x.opposite(own), shared.pitch}};
    };
    const auto at_work = [&](int operand, int column) {
      ColumnPlaces places = in_rows(operand, column);
      if (places.own.first == places.opposite.first)
        places.opposite.first =
            shared.first + operand * shared.operand_size + problem.nx() + (column == x.columns() - 1 ? 1 : 0);
      return places;
    };
    const auto phases_of = [&](int lane) {
      return LanePhases{shared.y_phases + shared.first_lane + lane, y.b};
    };

    if (problem.part != MapProblem::Part::from_spectra) {
      first_round(x, [&](auto a) IMGCACHE_FUSED {
        shared.template share_rows<false>(
            team, operands, x.b, [&](int operand, int row, Complex* to, int lane) IMGCACHE_FUSED {
              begin_row<Size, decltype(a)::value>(
                  problem,
                  (operand == 0 ? problem.images : given.partners) + image * problem.image_shape.size(), row,
                  lane, to);
            });
      });
      team.synchronize();
      along_rows(std::integral_constant<int, -1>());
      first_round(y, [&](auto a) IMGCACHE_FUSED {
        share_items(team, operands * shared.lanes, x.columns(), [&](int line, int column) IMGCACHE_FUSED {
          const int operand = operands > 1 && line >= shared.lanes ? 1 : 0;
          const int lane = line - operand * shared.lanes;
          begin_column<Size, decltype(a)::value>(lane_of(in_rows(operand, column), lane, shared.room),
                                                 lane_of(at_work(operand, column), lane, shared.room),
                                                 phases_of(lane));
        });
      });
    }
    everyone.synchronize();
    second_round(y, [&](auto b) IMGCACHE_FUSED {
      constexpr int length = decltype(b)::value;
      share_items(everyone, y.a, x.columns(), [&](int k, int column) IMGCACHE_FUSED {
        const auto run = [&](int operand) {
          return Spread::template across<length>(run_of(at_work(operand, column), {y.a, shared.room}, k));
        };
        if constexpr (!Spread::is_cluster) {
          if (problem.part != MapProblem::Part::whole)
            return transform_plane_run<Size, length>(run(0), problem, image, column, k);
        }
        Complex partner[length];
        if constexpr (operands > 1) transform_run<-1, length>(run(1), &partner[0]);
        multiply_run<length>(run(0), [&](auto& values) IMGCACHE_FUSED {
          if (operands > 1) return multiply_by_partner(values, partner, problem);
          multiply_values(values, problem, image, column, k);
        });
      });
    });
    everyone.synchronize();
    // The few blocks of a multiprocessor cannot hide the wait for their pixels from each other.
    if (operands == 1 && problem.part == MapProblem::Part::whole && image + resident < problem.count)
      prefetch_rows(team, problem, shared, problem.images + (image + resident) * problem.image_shape.size());
    if (problem.part == MapProblem::Part::to_spectra) return;
    first_round(y, [&](auto a) IMGCACHE_FUSED {
      share_items(team, shared.lanes, x.columns(), [&](int lane, int column) IMGCACHE_FUSED {
        const ColumnPlaces places = lane_of(at_work(0, column), lane, shared.room);
        // A user's spectrum need not be that of a real image.
        end_column<Size, decltype(a)::value>(places, places, phases_of(lane),
                                             Size::keeps_order && column == 0);
      });
    });
    team.synchronize();
    along_rows(std::integral_constant<int, 1>());
    await_earlier_kernels();  // they may still use the maps' memory
    finish(team, problem, image, shared);
  }
};

/// The last round, for a `finish`. `store_for(complex row, its places)` gives end_row() its store.
template <class Size, class Spread, class Team, class StoreFor>
IMGCACHE_INLINE void end_rows(Team team, const MapProblem& problem, const SharedImage<Size, Spread>& shared,
                              const StoreFor& store_for) {
  with_radix<Size::largest_in_block>(problem.x.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
    shared.template share_rows<false>(
        team, 1, problem.x.b, [&](int /*operand*/, int row, Complex* from, int lane) IMGCACHE_FUSED {
          end_row<Size, decltype(a)::value>(problem, from, lane, store_for(row, from));
        });
  });
}

template <class Size>
struct WriteMaps {
  template <class Team, class Spread>
  IMGCACHE_INLINE void operator()(Team team, const MapProblem& problem, std::int64_t image,
                                  const SharedImage<Size, Spread>& shared) const {
    end_rows<Size>(team, problem, shared,
                   [&](int row, Complex* /*places*/) { return MapRows<Size::form>(problem, image, row); });
  }
};

/// The registers of a multiprocessor allow 32. A few boxes measured quicker with fewer.
constexpr int warps_for(int length) {
  if (length == 176 || length == 208) return 16;
  return length == 192 ? 25 : length == 196 ? 22 : 32;
}

/// As many blocks as shared memory holds share those warps.
template <class Size, class Finish = WriteMaps<Size>>
void run_whole_images(const Executor& executor, const MapProblem& problem, const Finish& finish = {}) {
  const std::int64_t values = SharedImage<Size, OneBlock>::size(problem);
  const int blocks = resident_blocks(executor, bytes_of<Complex>(values), 8);
  const WholeImage<Size, OneBlock, Finish> body{problem, finish, blocks * executor.device().multiprocessors};
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda) {
    return launch(executor, for_each_block_kernel<1024, 1, Complex, std::remove_const_t<decltype(body)>>,
                  {problem.count, warps_for(Size::length) / blocks * 32, bytes_of<Complex>(values),
                   problem.starts_early},
                  body);
  }
#endif
  if constexpr (Size::length == 0) for_each_block_on_host<Complex>(executor, problem.count, values, body);
}

/// With the first of the sizes that takes the problem. False if none does.
template <class... Sizes>
bool write_whole_maps(const Executor& executor, const MapProblem& problem) {
  return with_box<Sizes...>(problem, [&]<class Size>(Size /*size*/) {
    run_whole_images<Size>(executor, problem);
    return true;
  });
}

/// For the boxes in common use. It is in a file of its own, which compiles beside the others.
bool write_common_maps(const Executor& executor, const MapProblem& problem);

}  // namespace imgcache::detail
