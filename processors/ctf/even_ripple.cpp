#include "ctf/even_ripple.hpp"

#include <cmath>
#include <complex>
#include <numbers>

#include "ctf/normal_equations.hpp"

namespace imgcache::detail {
namespace {

/// The wave cos(rate * place + phase), where the place is from 0 at the first ring to 1 at the last.
struct EvenRipple {
  double rate = 0;
  double phase = 0;
};

/// The strongest in what a background leaves, with from half to twice so many periods.
EvenRipple strongest_ripple(const ThonModel& plain, const std::vector<double>& places, double periods) {
  constexpr double turn = 2 * std::numbers::pi, step = turn / 6;
  const double first = turn * periods / 2;
  std::vector<std::complex<double>> sums(static_cast<std::size_t>(3 * first / step) + 1);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ThonModel::Ring& ring = plain.rings()[i];
    const std::complex<double> onwards = std::polar(1.0, -step * places[i]);
    std::complex<double> term =
        ring.weight * ring.count * ring.offset() * std::polar(1.0, -first * places[i]);
    for (std::complex<double>& sum : sums) {
      sum += term;
      term *= onwards;
    }
  }
  const auto best = std::ranges::max_element(sums, {}, [](std::complex<double> sum) { return norm(sum); });
  return {first + step * static_cast<double>(best - sums.begin()), arg(*best)};
}

/// A step of Gauss and Newton's method.
EvenRipple improved_ripple(const EvenRipple& ripple, const ThonModel& model,
                           const std::vector<double>& places) {
  NormalEquations equations(2);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ThonModel::Ring& ring = model.rings()[i];
    const double angle = ripple.rate * places[i] + ripple.phase, slope = -ring.envelope * std::sin(angle);
    const double terms[] = {slope * places[i], slope};
    for (int row = 0; row < 2; ++row) {
      const double weight = ring.weight * ring.count * terms[row];
      equations.right(row) += weight * (ring.offset() - ring.envelope * std::cos(angle));
      for (int column = 0; column <= row; ++column) equations.matrix(row, column) += weight * terms[column];
    }
  }
  const std::vector<double> step = equations.solve();
  return {ripple.rate + step[0], ripple.phase + step[1]};
}

}  // namespace

double gain_of_even_ripple(const ThonModel& model, std::span<const ThonSums> products, double periods) {
  constexpr int steps = 3;
  const double first = std::sqrt(model.rings().front().square), last = std::sqrt(model.rings().back().square);
  std::vector<double> places;
  for (const ThonModel::Ring& ring : model.rings())
    places.push_back((std::sqrt(ring.square) - first) / (last - first));

  ThonModel rival = model;
  rival.fit();
  rival.fit();
  EvenRipple ripple = strongest_ripple(rival, places, periods);
  std::vector<ThonSums> sums(products.size());
  for (int step = 0; step <= steps; ++step) {
    if (step > 0) ripple = improved_ripple(ripple, rival, places);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const ThonModel::Ring& ring = rival.rings()[i];
      const auto wave = static_cast<float>(std::cos(ripple.rate * places[i] + ripple.phase));
      sums[ring.index].wave = ring.count * wave;
      sums[ring.index].wave_wave = ring.count * wave * wave;
    }
    rival.fit(sums);
  }
  return model.deviance(products) - rival.deviance(sums);
}

}  // namespace imgcache::detail
