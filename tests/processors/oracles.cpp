#include "oracles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <numeric>

namespace imgcache::test {
namespace {

using std::int64_t;
using std::numbers::pi;

int64_t wrap(int64_t i, int64_t n) { return (i % n + n) % n; }
Offset operator+(Offset a, Offset b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
Offset operator-(Offset a, Offset b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
Offset centre(Shape shape) { return {shape.nx / 2, shape.ny / 2, shape.nz / 2}; }

bool inside(Shape shape, Offset p) {
  return p.x >= 0 && p.x < shape.nx && p.y >= 0 && p.y < shape.ny && p.z >= 0 && p.z < shape.nz;
}

template <class F>
void for_each_pixel(Shape shape, F visit) {
  for (int64_t i = 0; i < shape.size(); ++i) {
    visit(Offset{i % shape.nx, i / shape.nx % shape.ny, i / shape.nx / shape.ny});
  }
}

double dot(const Pixels& a, const Pixels& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

Pixels less_mean(const Pixels& a) {
  return oracle::rescaled(a, 1, -std::accumulate(a.values.begin(), a.values.end(), 0.0) / a.shape.size());
}

Pixels normalised(const Pixels& a) {
  const Pixels deviations = less_mean(a);
  return oracle::rescaled(deviations, 1 / std::sqrt(dot(deviations, deviations)), 0);
}

Pixels product(const Pixels& a, const Pixels& b) {
  return tabulate(a.shape, [&](Offset p) { return a.at(p) * b.at(p); });
}

double total(const Pixels& a) { return std::accumulate(a.values.begin(), a.values.end(), 0.0); }

Pixels less_mean(const Pixels& a, const Pixels& weights) {
  return oracle::rescaled(a, 1, -dot(a, weights) / total(weights));
}

double mask_edge(double diameter) { return std::min(std::max(3.0, diameter / 32), diameter / 4); }

/// The Fourier sums along x and then y, not scaled.
void fourier_sums(std::vector<std::complex<double>>& values, Shape shape, double sign) {
  for (const auto& [n, stride] : {std::pair{shape.nx, int64_t{1}}, {shape.ny, shape.nx}}) {
    std::vector<std::complex<double>> roots, sums(values.size());
    for (int64_t i = 0; i < n; ++i) roots.push_back(std::polar(1.0, sign * 2 * pi * i / n));
    for (int64_t to = 0; to < shape.size(); ++to) {
      const int64_t k = to / stride % n;
      for (int64_t i = 0, root = 0; i < n; ++i, root += root + k < n ? k : k - n)
        sums[to] += values[to + (i - k) * stride] * roots[root];
    }
    values = sums;
  }
}

/// (x, y) is measured from the centre pixel.
double bilinear(const Pixels& a, double x, double y) {
  const Offset p = centre(a.shape) + Offset{int64_t(std::floor(x)), int64_t(std::floor(y))};
  const double u = x - std::floor(x), v = y - std::floor(y);
  return (1 - v) * ((1 - u) * a.at(p) + u * a.at(p + Offset{1, 0})) +
         v * ((1 - u) * a.at(p + Offset{0, 1}) + u * a.at(p + Offset{1, 1}));
}

/// The sum of a(p + s) b(p) for the shifts s of a window that starts at `first`.
Pixels correlate(const Pixels& a, const Pixels& b, Offset first, Shape window) {
  const Shape reach{a.shape.nx + window.nx - 1, a.shape.ny + window.ny - 1, a.shape.nz + window.nz - 1};
  Pixels repeated = tabulate(reach, [&](Offset p) { return a.periodic(p + first); });
  Pixels sums(window);
  for_each_pixel(b.shape, [&](Offset p) {
    const double weight = b.at(p);
    if (weight == 0) return;
    for (int64_t z = 0; z < window.nz; ++z) {
      for (int64_t y = 0; y < window.ny; ++y) {
        const double* from = &repeated[p + Offset{0, y, z}];
        double* to = &sums[{0, y, z}];
        for (int64_t x = 0; x < window.nx; ++x) to[x] += weight * from[x];
      }
    }
  });
  return sums;
}

using Point = std::array<double, 3>;

/// A periodic map between its pixels, by a sinc in a Gaussian window of this width.
double interpolated(const Pixels& map, Point at, double width) {
  const double cutoff = 0.5 - 3.1 / (2 * pi * width);
  const auto weights = [&](int64_t n, double position) {
    std::vector<double> sums(n);
    for (int64_t i = std::lround(position) - 30; i <= std::lround(position) + 30; ++i) {
      const double t = position - i;
      const double sinc = t == 0 ? 2 * cutoff : std::sin(2 * pi * cutoff * t) / (pi * t);
      sums[wrap(i, n)] += sinc * std::exp(-t * t / (2 * width * width));
    }
    return sums;
  };
  const auto x = weights(map.shape.nx, at[0]), y = weights(map.shape.ny, at[1]),
             z = weights(map.shape.nz, at[2]);
  double sum = 0;
  for (int64_t row = 0; row < map.shape.ny * map.shape.nz; ++row) {
    sum += y[row % map.shape.ny] * z[row / map.shape.ny] *
           std::inner_product(x.begin(), x.end(), &map.values[row * map.shape.nx], 0.0);
  }
  return sum;
}

/// Walks uphill along each axis in turn, in ever smaller steps.
template <class F>
Point top_near(Point at, Point reach, F height) {
  double best = height(at);
  for (double step = 1.0 / 8; step > 2e-5;) {
    const Point before = at;
    for (int move = 0; move < 6; ++move) {
      Point next = at;
      next[move / 2] =
          std::clamp(at[move / 2] + (move % 2 == 0 ? step : -step), -reach[move / 2], reach[move / 2]);
      if (const double value = next == at ? best : height(next); value > best) best = value, at = next;
    }
    if (at == before) step /= 4;
  }
  return at;
}

/// `values(first, window)` gives the map at the shifts of a window. Unless it `refines`, only the value is
/// given.
template <class F>
oracle::Best search(Shape shape, oracle::Limit max_shift, bool refines, F values) {
  const int64_t limit = max_shift.value_or(shape.size());
  auto span = [&](int64_t n) { return std::min(n, 2 * limit + 1); };
  const Shape allowed{span(shape.nx), span(shape.ny), span(shape.nz)};
  const Offset border{shape.nx > 1, shape.ny > 1, shape.nz > 1};
  const Pixels map =
      values(Offset{} - centre(allowed) - border,
             Shape{allowed.nx + 2 * border.x, allowed.ny + 2 * border.y, allowed.nz + 2 * border.z});
  Offset top = border;
  double lowest = map.at(top);
  for_each_pixel(allowed, [&](Offset p) {
    if (map.at(p + border) > map.at(top)) top = p + border;
    lowest = std::min(lowest, map.at(p + border));
  });
  const double value = map.at(top);
  if (!refines) return {.value = value};

  double curvature = 0;
  for (Offset step : {Offset{border.x, 0, 0}, {0, border.y, 0}, {0, 0, border.z}})
    curvature = std::max(curvature, 2 * value - map.at(top - step) - map.at(top + step));
  const double width = std::clamp(8 * curvature / std::min(value - lowest, 2 * std::abs(value)), 2.0, 6.0);
  const Offset whole = top - border - centre(allowed);
  const Shape patch{std::min<int64_t>(shape.nx, 67), std::min<int64_t>(shape.ny, 67),
                    std::min<int64_t>(shape.nz, 67)};
  const Offset first = whole - centre(patch);
  const Pixels around = oracle::rescaled(values(first, patch), 1, -value);
  const auto reach = [&](int64_t n) { return double(n == 1 ? 0 : 2 * limit >= n ? n : limit); };
  const Point found = top_near(
      {double(whole.x), double(whole.y), double(whole.z)},
      {reach(shape.nx), reach(shape.ny), reach(shape.nz)}, [&](Point at) {
        return limit == 0 ? 0
                          : interpolated(around, {at[0] - first.x, at[1] - first.y, at[2] - first.z}, width);
      });
  const auto least = [](double shift, int64_t n) { return shift - n * std::floor((shift + 1e-3) / n + 0.5); };
  return {-1, least(found[0], shape.nx), least(found[1], shape.ny), least(found[2], shape.nz), value};
}

/// The image with the phases of `a`, equal amplitudes and no mean.
Pixels phases_of(const Pixels& a) {
  const Shape shape = a.shape;
  const Pixels spectrum = oracle::dft(a);
  Pixels result(shape);
  for_each_pixel({shape.nx / 2 + 1, shape.ny, shape.nz}, [&](Offset k) {
    if (k == Offset{}) return;
    const double phase = std::atan2(spectrum.at({2 * k.x + 1, k.y, k.z}), spectrum.at({2 * k.x, k.y, k.z}));
    const int copies = k.x == 0 || 2 * k.x == shape.nx ? 1 : 2;
    for_each_pixel(shape, [&](Offset p) {
      const double turns =
          double(k.x * p.x) / shape.nx + double(k.y * p.y) / shape.ny + double(k.z * p.z) / shape.nz;
      result[p] += copies * std::cos(2 * pi * turns + phase);
    });
  });
  return result;
}

Pixels less_edge(const Pixels& a) {
  double sum = 0, count = 0;
  for_each_pixel(a.shape, [&](Offset p) {
    auto ends = [](int64_t i, int64_t n) { return n > 1 && (i == 0 || i == n - 1); };
    if (!ends(p.x, a.shape.nx) && !ends(p.y, a.shape.ny) && !ends(p.z, a.shape.nz)) return;
    sum += a.at(p);
    ++count;
  });
  return oracle::rescaled(a, 1, -sum / count);
}

int64_t good_size(int64_t least) {
  for (int64_t size : {16,  24,  32,  36,  40,  44,  48,  52,  56,  60,  64,  72,  84,  96,  100,
                       104, 112, 120, 128, 132, 140, 168, 180, 192, 196, 208, 216, 220, 224, 240,
                       256, 260, 288, 300, 320, 352, 360, 384, 416, 440, 448, 480, 512}) {
    if (size >= least) return size;
  }
  for (int64_t size = least + least % 2;; size += 2) {
    int64_t rest = size;
    for (int prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return size;
  }
}

}  // namespace

double Pixels::at(Offset p) const {
  return inside(shape, p) ? values[(p.z * shape.ny + p.y) * shape.nx + p.x] : 0;
}

double Pixels::periodic(Offset p) const {
  return at({wrap(p.x, shape.nx), wrap(p.y, shape.ny), wrap(p.z, shape.nz)});
}

namespace oracle {

Pixels rescaled(Pixels a, double factor, double offset) {
  for (double& value : a.values) value = factor * value + offset;
  return a;
}

Pixels rolled(const Pixels& a, Offset shift) {
  return tabulate(a.shape, [&](Offset p) { return a.periodic(p - shift); });
}

Pixels centred(const Pixels& map) { return rolled(map, centre(map.shape)); }

Pixels dft(const Pixels& a) {
  const auto [nx, ny, nz] = a.shape;
  const int64_t n = a.shape.size();
  std::vector<std::complex<double>> roots;
  for (int64_t i = 0; i < n; ++i) roots.push_back(std::polar(1.0, -2 * pi * i / n));
  const Offset step{n / nx, n / ny, n / nz};
  Pixels result({2 * (nx / 2 + 1), ny, nz});
  for_each_pixel({nx / 2 + 1, ny, nz}, [&](Offset k) {
    std::complex<double> sum;
    for_each_pixel(a.shape, [&](Offset p) {
      sum += a.at(p) * roots[(k.x * p.x * step.x + k.y * p.y * step.y + k.z * p.z * step.z) % n];
    });
    result[{2 * k.x, k.y, k.z}] = sum.real();
    result[{2 * k.x + 1, k.y, k.z}] = sum.imag();
  });
  return result;
}

Pixels clip(const Pixels& a, Shape shape) { return clip(a, shape, centre(a.shape) - centre(shape)); }

Pixels clip(const Pixels& a, Shape shape, Offset corner) {
  return tabulate(shape, [&](Offset p) { return a.at(p + corner); });
}

Pixels insert_clip(const Pixels& a, const Pixels& patch, Offset corner) {
  return tabulate(a.shape,
                  [&](Offset p) { return inside(patch.shape, p - corner) ? patch.at(p - corner) : a.at(p); });
}

Pixels ccf(const Pixels& a, const Pixels& b) { return correlate(a, clip(b, a.shape), {}, a.shape); }

Pixels ccf(const Pixels& a, const Pixels& b, Kind kind) {
  const auto [nx, ny, nz] = a.shape;
  const Shape map = kind.linear ? Shape{2 * nx - 1, 2 * ny - 1, 2 * nz - 1} : a.shape;
  auto operand = [&](const Pixels& whole) {
    const Shape own = whole.shape;
    const Pixels kept = clip(
        whole, {std::min(own.nx, a.shape.nx), std::min(own.ny, a.shape.ny), std::min(own.nz, a.shape.nz)});
    if (kind.phase) return normalised(phases_of(clip(less_edge(kept), map)));
    return clip(kind.normalise ? normalised(kept) : kept, map);
  };
  return ccf(operand(a), operand(b));
}

Pixels ccfx(const Pixels& a, const Pixels& b, int64_t y0, int64_t y1) {
  return tabulate({a.shape.nx, y1 - y0}, [&](Offset s) {
    double sum = 0;
    for (Offset p{0, y0 + s.y}; p.x < a.shape.nx; ++p.x) sum += a.periodic({p.x + s.x, p.y}) * b.at(p);
    return sum;
  });
}

Pixels column_sum(const Pixels& a) {
  Pixels sums({a.shape.nx});
  for_each_pixel(a.shape, [&](Offset p) { sums[{p.x}] += a.at(p); });
  return sums;
}

double edge_mean(const Pixels& a) {
  double sum = 0, count = 0;
  for_each_pixel(a.shape, [&](Offset p) {
    auto ends = [](int64_t i, int64_t n) { return n == 1 ? 0 : (i == 0) + (i == n - 1); };
    const int sides = ends(p.x, a.shape.nx) + ends(p.y, a.shape.ny) + ends(p.z, a.shape.nz);
    const int weight = a.shape.nz > 1 ? sides > 0 : sides;
    sum += weight * a.at(p);
    count += weight;
  });
  return sum / count;
}

Pixels unwrap(const Pixels& a, const Polar& polar) {
  const int64_t r1 = polar.r1.value_or((a.shape.ny / 2 - 2) / 2 * 2);
  const int64_t angles = polar.angles.value_or(good_size(int64_t(pi * a.shape.ny / 3) / 4 * 4));
  return tabulate({angles, r1 - polar.r0}, [&](Offset p) {
    const double r = polar.r0 + p.y, theta = (polar.full_turn ? 2 : 1) * pi * p.x / angles;
    return (polar.weighted ? r : 1) * bilinear(a, r * std::cos(theta), r * std::sin(theta));
  });
}

Pixels footprint_map(const Pixels& a, bool circular) {
  const auto [nx, ny, nz] = a.shape;
  const int64_t margin = circular ? 0 : (7 * nx / 4 / 8 * 8 - nx) / 2;
  const Pixels padded = clip(a, {nx + 2 * margin, ny + 2 * margin, nz > 1 ? nz + 2 * margin : 1});
  const Pixels map = centred(ccf(padded, padded));
  return clip(rescaled(map, 1, -edge_mean(map)),
              circular ? a.shape : Shape{3 * nx / 2, 3 * ny / 2, 3 * nz / 2});
}

Pixels transform(const Pixels& a, const Pose& pose) {
  const double cos = std::cos(pose.alpha * pi / 180), sin = std::sin(pose.alpha * pi / 180);
  return tabulate(a.shape, [&](Offset target) {
    const Offset p = target - centre(a.shape);
    const double u = (pose.mirror ? -p.x : p.x) - pose.tx, v = p.y - pose.ty;
    return bilinear(a, cos * u - sin * v, sin * u + cos * v);
  });
}

Best find_peak(const Pixels& map, Limit max_shift) {
  return search(map.shape, max_shift, true, [&](Offset first, Shape window) {
    return tabulate(window, [&](Offset p) { return map.periodic(p + first); });
  });
}

Best match(const Pixels& a, const Batch& references, Limit max_shift) {
  const Pixels image = normalised(a);
  Best best{.value = -std::numeric_limits<double>::infinity()};
  const auto compare = [&](int64_t i, bool refines) {
    const auto [nx, ny, nz] = references[i].shape;
    const Shape kept{std::min(nx, a.shape.nx), std::min(ny, a.shape.ny), std::min(nz, a.shape.nz)};
    const Pixels reference = clip(normalised(clip(references[i], kept)), a.shape);
    Best found = search(a.shape, max_shift, refines, [&](Offset first, Shape window) {
      return correlate(image, reference, first, window);
    });
    found.reference = i;
    return found;
  };
  for (int64_t i = 0; i < std::ssize(references); ++i) {
    const Best found = compare(i, false);
    if (found.value > best.value) best = found;  // never true of a blank or non-finite reference's NaN
  }
  return best.reference < 0 ? best : compare(best.reference, true);
}

double correlation(const Pixels& a, const Pixels& b) { return dot(normalised(a), normalised(b)); }

Pixels filtered(const Pixels& a, const std::function<double(double, double)>& gain) {
  std::vector<std::complex<double>> values(a.values.begin(), a.values.end());
  fourier_sums(values, a.shape, -1);
  auto frequency = [](int64_t k, int64_t n) { return double(2 * k < n ? k : k - n) / n; };
  for_each_pixel(a.shape, [&](Offset k) {
    values[k.y * a.shape.nx + k.x] *= gain(frequency(k.x, a.shape.nx), frequency(k.y, a.shape.ny));
  });
  fourier_sums(values, a.shape, 1);
  return tabulate(a.shape, [&](Offset p) { return values[p.y * a.shape.nx + p.x].real() / a.shape.size(); });
}

double ctf(const Ctf& microscope, double x, double y) {
  constexpr double planck_times_c = 12.39841984, rest_energy = 510.99895;  // keV A, and keV
  const double lambda =
      planck_times_c / std::sqrt(microscope.voltage * (microscope.voltage + 2 * rest_energy));
  const double k = std::hypot(x, y), theta = std::atan2(y, x);
  const double u = microscope.defocus_u, v = microscope.defocus_v;
  const double defocus =
      (u + v) / 2 + (u - v) / 2 * std::cos(2 * (theta - microscope.defocus_angle * pi / 180));
  return std::sin(pi * lambda * defocus * k * k -
                  pi / 2 * microscope.spherical_aberration * 1e7 * std::pow(lambda, 3) * std::pow(k, 4) +
                  microscope.phase_shift * pi / 180 + std::asin(microscope.amplitude_contrast));
}

Pixels mask(Shape shape, double diameter, double x, double y) {
  return tabulate(shape, [&](Offset pixel) {
    const Offset p = pixel - centre(shape);
    const double depth =
        std::clamp((diameter / 2 - std::hypot(p.x - x, p.y - y)) / mask_edge(diameter), 0.0, 1.0);
    return depth * depth * (3 - 2 * depth);
  });
}

namespace {

Pixels less_rim(const Pixels& a, double diameter, double x, double y) {
  const Pixels inside = mask(a.shape, diameter, x, y);
  return less_mean(a, tabulate(a.shape, [&](Offset pixel) {
                     const Offset p = pixel - centre(a.shape);
                     return std::hypot(p.x - x, p.y - y) < diameter / 2 + 2 * mask_edge(diameter)
                                ? 1 - inside.at(pixel)
                                : 0;
                   }));
}

}  // namespace

double masked_product(const Pixels& particle, const Pixels& reference, double diameter, double x, double y) {
  const Pixels masked = product(less_rim(reference, diameter, x, y), mask(reference.shape, diameter, x, y));
  const Pixels pattern = less_mean(masked, Pixels(masked.shape, 1));
  return dot(particle, pattern) / std::sqrt(dot(pattern, pattern));
}

double masked_norm(const Pixels& particle, double diameter, double x, double y) {
  const Pixels deviations = less_rim(particle, diameter, x, y);
  const Pixels masked = product(deviations, mask(particle.shape, diameter, x, y));
  return std::sqrt(dot(masked, deviations) -
                   std::pow(total(masked), 2) / static_cast<double>(particle.shape.size()));
}

Pixels levelled(const Pixels& a, double diameter) {
  const Pixels inside = mask(a.shape, diameter);
  const Pixels deviations = less_rim(a, diameter, 0, 0);
  return rescaled(deviations, std::sqrt(total(inside) / dot(product(deviations, inside), deviations)), 0);
}

}  // namespace oracle
}  // namespace imgcache::test
