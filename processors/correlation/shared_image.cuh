#pragma once

// An image in shared memory. The blocks of a cluster can hold one together. Each has the rows of some lanes
// of the first round along y, so only the middle round reaches into the memory of the others.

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

/// A block's shared memory: the rows of each operand, then the phases along x and y.
template <class Spread>
struct SharedImage {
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
        y_phases(x_phases + problem.nx()) {}

  /// Odd, against bank conflicts. The two frequencies that are their own opposites get a spare place each.
  static constexpr int pitch_of(const MapProblem& problem) { return (problem.nx() + 2) | 1; }
  static constexpr int operand_size_of(const MapProblem& problem) {
    return (problem.y.a + 1) / 2 * Spread::lanes(problem.y.b) * pitch_of(problem);
  }
  static constexpr int size(const MapProblem& problem) {
    return Spread::operands * operand_size_of(problem) + problem.nx() + problem.ny();
  }

  /// Calls `body(operand, complex row, its places, index)` for `count` indices in each row of `operands`.
  /// With `RowsFirst`, neighbouring threads have neighbouring rows.
  template <bool RowsFirst, class Team, class Body>
  IMGCACHE_INLINE void share_rows(Team team, int operands, int count, const Body& body) const {
    const int lines = operands * rows;
    share_items(team, RowsFirst ? count : lines, RowsFirst ? lines : count,
                [&](int slow, int quick) IMGCACHE_FUSED {
                  int line = RowsFirst ? quick : slow;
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
  Complex* x_phases;
  Complex* y_phases;
};

}  // namespace imgcache::detail
