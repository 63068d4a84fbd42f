#pragma once

#include <imgcache/image/context.hpp>
#include <vector>

#include "common/arrays.hpp"

// Images within a disc as sums of J_m(z r / radius) exp(i m angle), where z is a zero of the Bessel function
// J_m. These are orthonormal, each has one frequency, and turning an image multiplies each by a phase.

namespace imgcache::detail {

struct GridPoint {
  int x = 0;
  int y = 0;
};

/// Frequencies are in cycles a diameter, and are summarised in this many shells for each cycle.
constexpr int shells_a_cycle = 2;
constexpr int most_orders = 48;

struct DiscFunction {
  int order;  ///< m
  int shell;
};

/// All functions of the first `shells` shells, sampled on a square grid. The radius is in its steps.
struct DiscBasis {
  DiscBasis(double disc_radius, int shell_count);

  int size() const { return static_cast<int>(functions.size()); }
  /// Of a square that holds the disc.
  int side() const { return 2 * static_cast<int>(radius) + 1; }

  double radius;
  int shells;
  /// One of each two opposite points, where a function differs in its sign at most. The centre is first.
  std::vector<GridPoint> points;
  std::vector<DiscFunction> functions;  ///< by frequency
  std::vector<int> shell_starts;        ///< in `functions`, and then their end
  std::vector<float> values;            ///< [function][cosine, sine][point]
};

/// The order at a place in a series of `orders`. The even ones come first. Each low order, which has many
/// functions, is beside a high one, which has few, so that all such pairs make matrices of about one size.
constexpr int order_at(int place, int orders) {
  const int half = orders / 2;
  const int pair = place % half / 2;
  return place / half + 2 * (place % 2 == 0 ? pair : half - 1 - pair);
}

/// A DiscBand as kernels take it.
struct BandTables {
  int shells;
  int size;    ///< its functions are the basis's first
  int orders;  ///< a multiple of 16. Functions of higher orders are left out.
  int width;   ///< the coefficients of a pair of orders, with padding
  int points;  ///< with padding
  const GridPoint* grid = nullptr;
  const DiscFunction* functions = nullptr;
  const int* shell_starts = nullptr;
  const int* places = nullptr;    ///< of each function among the complex coefficients, or -1
  const int* holders = nullptr;   ///< the function at each such place, or -1
  const float* matrix = nullptr;  ///< [even, odd][coefficient][point]

  /// The floats of the even orders' coefficients, or of the odd ones'.
  constexpr int columns() const { return orders / 4 * width; }
  constexpr int angles() const { return (8 * orders / 3 + 15) / 16 * 16; }
};

/// The low shells of a basis, in the cache, as the two matrices that expand the even and the odd part of an
/// image.
class DiscBand {
 public:
  DiscBand(Context& context, const DiscBasis& basis, int shells);

  /// Without its pointers.
  const BandTables& sizes() const { return sizes_; }
  const Piece& memory() const { return arrays_.memory(); }
  BandTables in(const Step::Ref<const float>& block) const;

 private:
  BandTables sizes_{};
  Arrays arrays_;
  Arrays::Array<GridPoint> grid_;
  Arrays::Array<DiscFunction> functions_;
  Arrays::Array<int> shell_starts_, places_, holders_;
  Arrays::Array<float> matrix_;
};

}  // namespace imgcache::detail
