#include "classify/disc_basis.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/interruption.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// Zeros with their orders, the lowest first.
std::vector<std::pair<double, int>> bessel_zeros_below(double limit) {
  std::vector<std::pair<double, int>> zeros;
  for (int order = 0; order < most_orders; ++order) {
    // They lie above the order, and more than 3 apart.
    for (int start = order + 1; start < limit; start += 2) {
      const double before = ::jn(order, start);
      const double after = ::jn(order, start + 2);
      if (before * after > 0) continue;
      double zero = start + 2 * before / (before - after);
      for (int i = 0; i < 3; ++i)
        zero += 2 * ::jn(order, zero) / (::jn(order + 1, zero) - ::jn(order - 1, zero));
      if (zero < limit) zeros.emplace_back(zero, order);
    }
  }
  std::ranges::sort(zeros);
  return zeros;
}

}  // namespace

DiscBasis::DiscBasis(double disc_radius, int shell_count) : radius(disc_radius), shells(shell_count) {
  constexpr double pi = std::numbers::pi;
  std::map<int, std::vector<std::size_t>> by_square;
  std::vector<Complex> directions;
  for (int y = 0; y < radius; ++y) {
    for (int x = y == 0 ? 0 : -side() / 2; x < radius; ++x) {
      if (std::hypot(x, y) >= radius) continue;
      by_square[x * x + y * y].push_back(points.size());
      points.push_back({x, y});
      for (int order = 0; order < most_orders; ++order) {
        const auto angle = static_cast<float>(order * std::atan2(y, x));
        directions.push_back({std::cos(angle), std::sin(angle)});
      }
    }
  }

  for (const auto& [zero, order] : bessel_zeros_below(pi * shells / shells_a_cycle)) {
    Interruption::check();
    const auto shell = static_cast<int>(zero / pi * shells_a_cycle);
    shell_starts.resize(shell + 1, size());
    functions.push_back({order, shell});
    const double norm = std::sqrt((order == 0 ? 1 : 2) / pi) / (radius * ::jn(order + 1, zero));
    const std::size_t start = values.size();
    values.resize(start + 2 * points.size());
    for (const auto& [square, ring] : by_square) {
      const auto radial = static_cast<float>(norm * ::jn(order, zero * std::sqrt(square) / radius));
      for (const std::size_t point : ring) {
        const Complex value = directions[point * most_orders + order] * radial;
        values[start + point] = value.re;
        values[start + points.size() + point] = value.im;
      }
    }
  }
  shell_starts.resize(shells + 1, size());
}

DiscBand::DiscBand(Context& context, const DiscBasis& basis, int shells) {
  // The highest orders of a band live only at the rim, where a molecule hardly reaches.
  constexpr double orders_a_cycle = 2.5;
  const auto wanted = static_cast<std::int64_t>(orders_a_cycle * shells / shells_a_cycle);
  const auto orders = static_cast<int>(std::min<std::int64_t>(round_up(wanted, 16), most_orders));
  const int size = basis.shell_starts[shells];

  std::vector<std::vector<int>> pairs(orders / 2);
  for (int place = 0; place < orders; ++place) {
    for (int function = 0; function < size; ++function) {
      if (basis.functions[function].order == order_at(place, orders)) pairs[place / 2].push_back(function);
    }
  }
  const auto longest = std::ssize(std::ranges::max(pairs, {}, &std::vector<int>::size));
  const std::int64_t points = std::ssize(basis.points);
  sizes_ = {shells, size, orders, static_cast<int>(round_up(2 * longest, 8)),
            static_cast<int>(round_up(points, 8))};

  std::vector<int> places(size, -1);
  std::vector<int> holders;
  std::vector<float> matrix(std::int64_t{2} * sizes_.columns() * sizes_.points);
  for (const std::vector<int>& pair : pairs) {
    for (const int function : pair) {
      places[function] = static_cast<int>(holders.size());
      for (std::int64_t part = 0; part < 2; ++part) {
        std::copy_n(&basis.values[(2 * std::int64_t{function} + part) * points], points,
                    &matrix[(2 * std::ssize(holders) + part) * sizes_.points]);
      }
      holders.push_back(function);
    }
    holders.resize(holders.size() + sizes_.width / 2 - pair.size(), -1);
  }
  std::vector<GridPoint> grid = basis.points;
  grid.resize(sizes_.points);

  grid_ = arrays_.add<GridPoint>(sizes_.points);
  functions_ = arrays_.add<DiscFunction>(basis.size());
  shell_starts_ = arrays_.add<int>(basis.shells + 1);
  places_ = arrays_.add<int>(size);
  holders_ = arrays_.add<int>(std::ssize(holders));
  matrix_ = arrays_.add<float>(std::ssize(matrix));
  arrays_.create(context);
  keep_resident(context, memory());
  Step step(context);
  const auto block = step.overwrite(memory());
  step.begin();
  step.upload(grid_.in(block), grid);
  step.upload(functions_.in(block), basis.functions);
  step.upload(shell_starts_.in(block), basis.shell_starts);
  step.upload(places_.in(block), places);
  step.upload(holders_.in(block), holders);
  step.upload(matrix_.in(block), matrix);
}

BandTables DiscBand::in(const Step::Ref<const float>& block) const {
  BandTables tables = sizes_;
  tables.grid = grid_.in(block);
  tables.functions = functions_.in(block);
  tables.shell_starts = shell_starts_.in(block);
  tables.places = places_.in(block);
  tables.holders = holders_.in(block);
  tables.matrix = matrix_.in(block);
  return tables;
}

}  // namespace imgcache::detail
