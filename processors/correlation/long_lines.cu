// For images whose lines take three rounds, such as micrographs. No cache holds one, so each of three passes
// goes through memory: along the rows, along the columns and back with the product between, and along the
// rows back.
//
// A block holds only two lines, or one, so what it passes on is scattered, in patches of two columns and two
// complex rows. The rate of such writes limits the passes, and a warp writes each patch at once.

#include "correlation/map_rounds.cuh"

namespace imgcache::detail {
namespace {

/// A length that the compiler knows; with 0, any.
template <int Length>
struct LongLine {
  static constexpr Split split = find_long_split(Length, largest_radix).value_or(Split{1, 1, 1});
  static constexpr int neighbour = Length != 0 ? 2 : 0;
  using First = std::conditional_t<Length == 0, LongRadices::First, Radices<split.a>>;
  using Second = std::conditional_t<Length == 0, LongRadices::Second, Radices<split.b / split.c>>;
  using Third = std::conditional_t<Length == 0, LongRadices::Third, Radices<split.c>>;

  static constexpr Split known(Split given) { return Length == 0 ? given : Split{split.a, split.b, split.c}; }
  static constexpr int width(int given) { return Length == 0 ? given : 2; }
};

/// One or two lines in shared memory, and their rounds. Neighbouring threads have the same place in each
/// line.
template <class Size, class Team>
struct LongRounds {
  Team team;
  Split split;
  int width;  ///< the lines that it has room for
  int lines;
  Complex* shared;

  /// Odd, against bank conflicts.
  constexpr int pitch() const { return split.b | 1; }
  constexpr Complex* phases() const { return shared + width * split.a * pitch(); }
  constexpr Strided places(int line, int k, int lane, int stride) const {
    return {shared + width * (k * pitch() + lane) + line, width * stride};
  }
  /// The values of the third round, whose frequencies lie length / c apart.
  IMGCACHE_INLINE Strided run(int line, int lowest_frequency) const {
    const int j = quotient(lowest_frequency, split.a);
    return places(line, lowest_frequency - j * split.a, j * split.c, 1);
  }

  /// Calls `body(line, index)` for `count` indices.
  template <class Body>
  IMGCACHE_INLINE void share(int count, const Body& body) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int item = team.rank(); item < width * count; item += team.members()) {
      if (const int line = item & (width - 1); line < lines) body(line, item >> (width - 1));
    }
  }

  /// The first round, after `read(values, line, lane)`, and the second.
  template <class Read>
  IMGCACHE_INLINE void begin(const Read& read) const {
    with_radix<largest_radix>(split.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      share(split.b, [&](int line, int lane) IMGCACHE_FUSED {
        Complex values[decltype(a)::value];
        read(values, line, lane);
        small_dft<-1>(values);
        turn<-1>(values, lane);
        unrolled<a>([&](auto k) { places(line, 0, lane, pitch())[k] = values[k]; });
      });
    });
    fill_phases();
    second_round<-1>();
  }

  /// The inverse of begin(), and then `write(values, line, lane)`.
  template <class Write>
  IMGCACHE_INLINE void end(const Write& write) const {
    second_round<1>();
    with_radix<largest_radix>(split.a, typename Size::First(), [&](auto a) IMGCACHE_FUSED {
      share(split.b, [&](int line, int lane) IMGCACHE_FUSED {
        Complex values[decltype(a)::value];
        unrolled<a>([&](auto k) { values[k] = places(line, 0, lane, pitch())[k]; });
        turn<1>(values, lane);
        small_dft<1>(values);
        write(values, line, lane);
      });
    });
  }

  IMGCACHE_INLINE void fill_phases() const {
    fill_round_phases(team, {split.b / split.c, split.c}, phases());
  }

  template <int Sign, int A>
  IMGCACHE_INLINE void turn(Complex (&values)[A], int lane) const {
    // A square doubles a phase's error, so every second one is computed afresh.
    const Complex once = forward_phase(lane, split.length());
    const Complex four_times = forward_phase(4 * lane, split.length());
    multiply_by_powers(values, [&](auto bit) {
      const Complex from = bit < 2 ? once : bit < 4 ? four_times : forward_phase(16 * lane, split.length());
      const Complex power = bit % 2 == 0 ? from : from * from;
      return Sign < 0 ? power : conj(power);
    });
  }

  template <int Sign>
  IMGCACHE_INLINE void second_round() const {
    team.synchronize();
    with_radix<largest_radix>(split.b / split.c, typename Size::Second(), [&](auto b) IMGCACHE_FUSED {
      share(split.a * split.c, [&](int line, int index) IMGCACHE_FUSED {
        const int l = quotient(index, split.a);
        const Strided own = places(line, index - l * split.a, l, split.c);
        const Strided phase{phases() + l, split.c};
        Complex values[decltype(b)::value];
        unrolled<b>([&](auto j) { values[j] = Sign > 0 && j > 0 ? own[j] * conj(phase[j]) : own[j]; });
        small_dft<Sign>(values);
        unrolled<b>([&](auto j) { own[j] = Sign < 0 && j > 0 ? values[j] * phase[j] : values[j]; });
      });
    });
    team.synchronize();
  }
};

constexpr int long_shared_size(Split split, int width) { return width * split.a * (split.b | 1) + split.b; }

/// A complex row's frequencies k and -k.
struct alignas(16) Opposites {
  Complex sides[2];
};

/// The transformed rows of some images. The strides are those of patches.
struct StoredRows {
  Opposites* first;
  int column_stride;
  int row_stride;
  int image_stride;

  IMGCACHE_INLINE Opposites& operator()(int image, int column, int row) const {
    return first[4 * std::int64_t{image} * image_stride +
                 (4 * ((column >> 1) * column_stride + (row >> 1) * row_stride) + 2 * (column & 1) +
                  (row & 1))];
  }
};

template <class Size, bool Back>
struct LongRows {
  int given_width;
  MapProblem problem;
  StoredRows patches;

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t item, Complex* shared) const {
    const Split x = Size::known(problem.x);
    const int rows = problem.ny() / 2;
    const int width = Size::width(given_width);
    const int blocks = (rows + width - 1) / width;
    const int image = static_cast<int>(item) / blocks;
    const int first = static_cast<int>(item) % blocks * width;
    const Int3 shape{x.length(), 2 * rows, 1};
    const LongRounds<Size, Team> rounds{team, x, width, std::min(width, rows - first), shared};
    if constexpr (!Back) {
      rounds.begin([&](auto& values, int line, int lane) IMGCACHE_FUSED {
        const float* const upper = problem.images + image * shape.size() + (first + line) * shape.x;
        read_row<Size::neighbour>(upper, upper + rows * shape.x, lane, x.b, values);
      });
    }
    // The second half of a warp has the runs that mirror those of the first, and takes them backwards.
    const int runs = x.length() / x.c;
    with_radix<largest_radix>(x.c, typename Size::Third(), [&](auto c) IMGCACHE_FUSED {
      rounds.share((runs + 15) / 16 * 16, [&](int line, int index) IMGCACHE_FUSED {
        const int low = (index >> 4) * 8 + (index & 7);
        const bool mirrors = (index & 8) != 0;
        if (2 * low >= runs) return;
        const int lowest = !mirrors ? low : low > 0 ? runs - low : runs / 2;
        third_round<decltype(c)::value>(rounds.run(line, lowest), image, first + line, lowest, runs, mirrors);
      });
    });
    if constexpr (Back) {
      rounds.fill_phases();
      rounds.end([&](auto& values, int line, int lane) IMGCACHE_FUSED {
        write_row<MapForm::even, Size::neighbour>(
            values, lane, x.b, problem.centred,
            MapRows<MapForm::even>(problem.maps + image * shape.size(), shape, first + line, rows,
                                   problem.centred));
      });
    }
  }

  template <int C>
  IMGCACHE_INLINE void third_round(Strided run, int image, int row, int lowest, int runs,
                                   bool mirrors) const {
    Complex* const positive = &patches(image, lowest, row).sides[0];
    Complex* const negative = &patches(image, runs - lowest, row).sides[1];
    const int step = 4 * runs * patches.column_stride;
    const Strided early{mirrors ? negative : positive, step};
    const Strided late{mirrors ? positive : negative, step};
    const auto stored = [&](int l) -> Complex& { return 2 * l < C ? early[l] : late[C - 1 - l]; };
    Complex values[C];
    Complex in_turn[C];
    if constexpr (Back) {
      unrolled<C>([&](auto l) { in_turn[l] = stored(l); });
      unrolled<C>([&](auto l) { values[l] = mirrors ? Complex(in_turn[C - 1 - l]) : Complex(in_turn[l]); });
      small_dft<1>(values);
      unrolled<C>([&](auto l) { run[l] = values[l]; });
    } else {
      unrolled<C>([&](auto l) { values[l] = run[l]; });
      small_dft<-1>(values);
      unrolled<C>([&](auto l) { stored(l) = mirrors ? Complex(values[C - 1 - l]) : Complex(values[l]); });
      // These two frequencies are their own opposites.
      if (lowest == 0) positive[1] = values[0];
      if (lowest == (C % 2 == 0 ? 0 : runs / 2)) positive[C / 2 * step] = values[C / 2];
    }
  }
};

/// The images take turns, so that they share their factors in the cache.
template <class Size>
struct LongColumns {
  int given_width;
  MapProblem problem;
  StoredRows from;
  StoredRows to;

  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, std::int64_t item, Complex* shared) const {
    const Split y = Size::known(problem.y);
    const int image = static_cast<int>(item) % problem.count;
    const int width = Size::width(given_width);
    const int first = static_cast<int>(item) / problem.count * width;
    const int columns = problem.x.columns();
    const LongRounds<Size, Team> rounds{team, y, width, std::min(width, columns - first), shared};
    rounds.begin([&]<int A>(Complex(&values)[A], int line, int lane) IMGCACHE_FUSED {
      Opposites runs[A / 2];
      unrolled<A / 2>([&](auto i) { runs[i] = from(image, first + line, i * y.b + lane); });
      read_column<MapForm::even>(ColumnPlaces{{&runs[0].sides[0], 2}, {&runs[0].sides[1], 2}}, values);
    });
    with_radix<largest_radix>(y.c, typename Size::Third(), [&](auto c) IMGCACHE_FUSED {
      const int runs = y.length() / c;
      rounds.share(runs, [&](int line, int lowest) IMGCACHE_FUSED {
        multiply_run<decltype(c)::value>(rounds.run(line, lowest), [&](auto& values) IMGCACHE_FUSED {
          if (problem.factors == nullptr)
            return square_values(values, 0.25F / static_cast<float>(problem.nx() * y.length()));
          const std::int64_t column =
              (problem.one_factor ? 0 : image) * (columns + columns % 2) + (first & ~1);
          const Complex* const factors =
              problem.factors + column * y.length() + (2 * lowest + (first & 1) + line);
          unrolled<c>([&](auto l) { values[l] = values[l] * factors[2 * l * runs]; });
        });
      });
    });
    rounds.end([&]<int A>(const Complex(&values)[A], int line, int lane) IMGCACHE_FUSED {
      Opposites runs[A / 2];
      write_column<MapForm::even>(values, ColumnPlaces{{&runs[0].sides[0], 2}, {&runs[0].sides[1], 2}});
      unrolled<A / 2>([&](auto i) { to(image, first + line, i * y.b + lane) = runs[i]; });
    });
  }
};

bool block_holds(const Executor& executor, Split split, int width) {
  return bytes_of<Complex>(long_shared_size(split, width)) <= executor.device().block_shared_bytes;
}

/// Over so many lines of each image. A length that the compiler knows has a thread for each run of 16 values.
/// Other radices need more registers.
template <template <class> class Pass, class... Parts>
void run_pass(const Executor& executor, Split split, int lines, const MapProblem& problem,
              const Parts&... parts) {
  const int width = block_holds(executor, split, 2) ? 2 : 1;
  const int size = long_shared_size(split, width);
  const std::int64_t blocks = problem.count * divide_up(lines, width);
#ifdef __CUDACC__
  if (split.length() == 4096 && width == 2 && executor.kind() == DeviceKind::cuda)
    return launch(executor, for_each_block_kernel<512, 2, Complex, Pass<LongLine<4096>>>, blocks, 512,
                  bytes_of<Complex>(size), Pass<LongLine<4096>>{width, problem, parts...});
#endif
  const std::int64_t resident = resident_blocks(executor, bytes_of<Complex>(size), 8);
  const auto threads =
      std::min(16 / resident, divide_up(width * split.length() / std::min(split.a, split.c), 32)) * 32;
  for_each_block<512, 1, Complex>(executor, blocks, static_cast<int>(threads), size,
                                  Pass<LongLine<0>>{width, problem, parts...});
}

template <class Size>
using ForwardRows = LongRows<Size, false>;
template <class Size>
using InverseRows = LongRows<Size, true>;

constexpr int column_pairs(const MapProblem& problem) { return (problem.x.columns() + 1) / 2; }
constexpr int row_pairs(const MapProblem& problem) { return (problem.ny() / 2 + 1) / 2; }

}  // namespace

bool fits_long_lines(const Executor& executor, const MapProblem& problem) {
  return block_holds(executor, problem.x, 1) && block_holds(executor, problem.y, 1);
}

std::int64_t long_line_scratch(const MapProblem& problem) {
  return std::int64_t{16} * problem.count * column_pairs(problem) * row_pairs(problem);
}

void correlate_long_lines(const Executor& executor, const MapProblem& problem, Complex* scratch) {
  const int columns = column_pairs(problem);
  const int rows = row_pairs(problem);
  // Each pass reads runs and scatters its writes, which the cache joins.
  const StoredRows by_columns{reinterpret_cast<Opposites*>(scratch), rows, 1, rows * columns};
  const StoredRows by_rows{&by_columns(problem.count, 0, 0), 1, columns, rows * columns};
  run_pass<ForwardRows>(executor, problem.x, problem.ny() / 2, problem, by_columns);
  run_pass<LongColumns>(executor, problem.y, problem.x.columns(), problem, by_columns, by_rows);
  run_pass<InverseRows>(executor, problem.x, problem.ny() / 2, problem, by_rows);
}

}  // namespace imgcache::detail
