#pragma once

// An image in shared memory. The blocks of a cluster can hold one together. Each has the rows of some lanes
// of the first round along y, so only the middle round reaches into the memory of the others.

#include <numeric>

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {

/// How an image is spread. clusters.cu has the other ways.
struct OneBlock {
  static constexpr int operands = 1;  ///< 2 with a partner's pixels
  static constexpr bool is_cluster = false;

  /// That each block has, of the `b` of a round.
  static constexpr int lanes(int b) { return b; }
  static constexpr int rank() { return 0; }
  static constexpr std::int64_t image_of(std::int64_t block) { return block; }
  /// The threads of all its blocks.
  template <class Team>
  static IMGCACHE_INLINE Team everyone(Team team) {
    return team;
  }
  /// A run of the middle round, from its part in this block.
  template <int B>
  static IMGCACHE_INLINE Strided across(Strided run) {
    return run;
  }
};

/// What fill_round_phases() gives, from the compiler.
template <int A, int B>
struct PhaseTable {
  constexpr PhaseTable() {
    for (int i = 0; i < A * B; ++i) phases[i] = conj(unit_phase(i / B * (i % B), A * B));
  }

  Complex phases[A * B] = {};
};

#ifdef __CUDACC__
template <int A, int B>
static __constant__ PhaseTable<A, B> phase_table;
#endif

struct alignas(2 * sizeof(Complex)) ComplexPair {
  Complex values[2];
};

/// A block's shared memory: the rows of each operand, then the phases along x and y. Its accesses are what
/// limits the kernel.
template <class Size, class Spread>
struct SharedImage {
  /// The constant cache then serves them. A single call would only wait for it to fill.
  static constexpr bool has_constant_phases = Size::length != 0 && Spread::operands == 1;
  /// The second round along x then moves two values at a time.
  static constexpr bool has_pairs = Size::length != 0 && Size::split.b % 2 == 0;

  IMGCACHE_INLINE SharedImage(const MapProblem& problem, Complex* shared)
      : first(shared),
        pitch(pitch_of(problem)),
        room(Spread::lanes(problem.y.b)),
        first_lane(Spread::rank() * room),
        lanes(Spread::is_cluster ? std::min(room, problem.y.b - first_lane) : room),
        b(problem.y.b),
        rows(real_runs(problem.form, problem.y.a) * lanes),
        operand_size(operand_size_of(problem)),
        x_phases(shared + Spread::operands * operand_size),
        y_phases(x_phases + problem.nx()) {
#ifdef __CUDA_ARCH__
    if constexpr (has_constant_phases) x_phases = y_phases = phase_table<Size::split.a, Size::split.b>.phases;
#endif
  }

  /// An odd number of accesses, against bank conflicts. The two frequencies that are their own opposites get
  /// a spare place each.
  static constexpr int pitch_of(const MapProblem& problem) {
    return (problem.nx() + 2) | (has_pairs ? 0 : 1);
  }
  static constexpr int operand_size_of(const MapProblem& problem) {
    return (problem.y.a + 1) / 2 * Spread::lanes(problem.y.b) * pitch_of(problem);
  }
  static constexpr int size(const MapProblem& problem) {
    return Spread::operands * operand_size_of(problem) +
           (has_constant_phases ? 0 : problem.nx() + problem.ny());
  }

  /// They are ready after the team's next barrier.
  template <class Team>
  IMGCACHE_INLINE void fill_phases(Team team, const MapProblem& problem) const {
    if constexpr (!has_constant_phases) {
      Complex* const phases = first + Spread::operands * operand_size;
      fill_round_phases(team, problem.x, phases);
      fill_round_phases(team, problem.y, phases + problem.nx());
    }
  }

  /// The second round along x, or its inverse, for the run `k` of a row.
  template <int Sign, int B>
  IMGCACHE_INLINE void transform_in_row(Complex* row, int k) const {
    if constexpr (has_pairs) {
      auto* const pairs = reinterpret_cast<ComplexPair*>(row + k * B);
      Complex run[B];
      unrolled<B / 2>([&](auto i) {
        const ComplexPair pair = pairs[i];
        unrolled<2>([&](auto j) { run[2 * i + j] = pair.values[j]; });
      });
      transform_row_run<Sign, B>(&run[0], &run[0], x_phases + k * B);
      unrolled<B / 2>([&](auto i) { pairs[i] = {{run[2 * i], run[2 * i + 1]}}; });
    } else {
      transform_row_run<Sign, B>(row + k * B, row + k * B, x_phases + k * B);
    }
  }

  /// The order in which a warp takes eight rows, as octal digits from the right: the lanes of each then go on
  /// in the banks where those of the last ended.
  static constexpr int row_order() {
    int step = 0;
    while (step * (Size::length + 2) % 16 != Size::split.b % 16) ++step;
    int order = 0;
    for (int i = 0; i < 8; ++i) order |= (i * step + i * std::gcd(step, 8) / 8) % 8 << 3 * i;
    return order;
  }

  IMGCACHE_INLINE int reordered(int line, int lines) const {
    if constexpr (has_pairs && Size::split.b % 16 != 0) {
      constexpr int order = row_order();
      if (lines % 8 == 0 || line < lines / 8 * 8) return (line & ~7) + (order >> 3 * (line & 7) & 7);
    }
    return line;
  }

  /// Calls `body(operand, complex row, its places, index)` for `count` indices in each row of `operands`.
  /// With `RowsFirst`, neighbouring threads have neighbouring rows.
  template <bool RowsFirst, class Team, class Body>
  IMGCACHE_INLINE void share_rows(Team team, int operands, int count, const Body& body) const {
    const int lines = operands * rows;
    share_items(team, RowsFirst ? count : lines, RowsFirst ? lines : count,
                [&](int slow, int quick) IMGCACHE_FUSED {
                  int line = RowsFirst ? quick : reordered(slow, lines);
                  const int operand = operands > 1 && line >= rows ? 1 : 0;
                  line -= operand * rows;
                  const int run = Spread::is_cluster ? quotient(line, lanes) : 0;
                  body(operand, line + first_lane + run * (b - lanes),
                       first + operand * operand_size + (line + run * (room - lanes)) * pitch,
                       RowsFirst ? slow : quick);
                });
  }

  Complex* first;
  int pitch;
  int room;  ///< for so many lanes
  int first_lane;
  int lanes;
  int b;
  int rows;
  int operand_size;
  const Complex* x_phases;
  const Complex* y_phases;
};

}  // namespace imgcache::detail
