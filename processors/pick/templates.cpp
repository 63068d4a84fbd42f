#include "pick/templates.hpp"

#include <fmt/format.h>

#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/normalise.hpp>
#include <numbers>
#include <numeric>

#include "common/pixels.hpp"
#include "core/angles.hpp"
#include "match/scan.hpp"
#include "pick/noise_rings.hpp"
#include "pick/reduce.hpp"
#include "pick/template_size.hpp"
#include "pick/turn.hpp"

namespace imgcache::detail {
namespace {

// Working pixels across a diameter.
constexpr double fewest_across = 20;
constexpr double most_across = 32;

// The soft mask's radii, in diameters.
constexpr double mask_begins = 0.55;
constexpr double mask_ends = 0.7;

/// The level at which a spectrum ends, if it ends flat as white noise does, and else 0.
float flat_tail(const std::vector<float>& power) {
  const auto between = [&](int first, int last) {
    return quantile_of(
        {power.begin() + first * rings_a_cycle / 100, power.begin() + last * rings_a_cycle / 100}, 0.5);
  };
  const float end = between(42, 58);
  return between(30, 42) < 1.5F * end ? end : 0;
}

/// A Wiener filter. The noise is the flat tail of the spectrum, or `beside`, the power next to the object,
/// where that is more. `area` is how many pixels hold noise.
Grid<float> denoised(Context& context, const Grid<float>& pixels, double area,
                     const std::vector<float>& beside = {}) {
  const Image spectrum = fft(context, to_image(context, pixels));
  const std::vector<float> power = noise_rings(context, spectrum, area, {}).power;
  const float tail = flat_tail(power);
  std::vector<float> gains(noise_ring_count);
  for (int ring = 0; ring < noise_ring_count; ++ring) {
    const float noise = std::max(tail, beside.empty() ? 0 : beside[ring]);
    gains[ring] = power[ring] > noise ? 1 - noise / power[ring] : 0;
  }
  // A texture or a point has no spectrum that could be told from noise.
  if (std::ranges::max(gains) < 0.7F) return pixels;
  return to_grids(context, ring_filtered(context, spectrum, gains, {})).front();
}

/// The templates that show something.
struct UsableTemplates {
  std::vector<Grid<float>> pixels;
  std::vector<std::int64_t> references;
  double diameter = 0;
  bool inverted = false;
};

UsableTemplates usable_templates(Context& context, const Stack& templates, double zoom, double diameter,
                                 std::vector<std::string>& notes) {
  UsableTemplates usable;
  for (std::int64_t position = 0; Grid<float> & pixels : grounded_templates(templates)) {
    if (!is_blank(pixels)) {
      usable.pixels.push_back(std::move(pixels));
      usable.references.push_back(position);
    }
    ++position;
  }
  if (usable.pixels.empty()) throw InvalidArgument("match: all of the templates are blank");
  if (const std::int64_t blank = templates.size() - std::ssize(usable.pixels); blank > 0)
    notes.push_back(fmt::format("left out {} of the {} templates as blank", blank, templates.size()));
  std::vector<Grid<float>> clean;
  for (const Grid<float>& pixels : usable.pixels)
    clean.push_back(denoised(context, pixels, static_cast<double>(pixels.values.size())));
  usable.inverted = show_dark_objects(clean);
  if (usable.inverted) {
    notes.emplace_back("inverted the templates, which show dark objects");
    for (Grid<float>& each : usable.pixels)
      std::ranges::transform(each.values, each.values.begin(), std::negate());
  }
  const double measured = std::max(zoom * measure_diameter(clean), 2.0);
  usable.diameter = diameter > 0 ? diameter : measured;
  if (diameter <= 0) {
    notes.push_back(fmt::format("the templates show objects about {:.0f} pixels across", measured));
  } else if (measured > 2 * diameter || 2 * measured < diameter) {
    notes.push_back(
        fmt::format("the diameter is {:.0f} pixels, but the templates' objects measure {:.0f}: check "
                    "it and the pixel sizes",
                    diameter, measured));
  }
  return usable;
}

double distance_from_centre(const Grid<float>& pixels, int x, int y) {
  const int u = x - pixels.nx / 2;
  const int v = y - pixels.ny / 2;
  return std::sqrt(u * u + v * v);
}

/// With its noise weighted down, and scaled to a largest size of about 1.
Grid<float> masked_template(Context& context, const Grid<float>& pixels, double diameter) {
  Grid<float> inner(pixels.shape());
  Grid<float> outer(pixels.shape());
  double inner_area = 0;
  double outer_area = 0;
  const auto [low, high] = std::ranges::minmax(pixels.values);
  pixels.each([&, largest = std::max(high, -low)](int x, int y) {
    const double out =
        (distance_from_centre(pixels, x, y) / diameter - mask_begins) / (mask_ends - mask_begins);
    const double weight = (1 + std::cos(std::numbers::pi * std::clamp(out, 0.0, 1.0))) / 2;
    inner(x, y) = static_cast<float>(pixels(x, y) * weight / largest);
    outer(x, y) = pixels(x, y) / largest - inner(x, y);
    inner_area += weight * weight;
    outer_area += (1 - weight) * (1 - weight);
  });
  if (outer_area < 0.25 * inner_area) return denoised(context, inner, inner_area);
  return denoised(context, inner, inner_area,
                  noise_rings(context, fft(context, to_image(context, outer)), outer_area, {}).power);
}

/// About their centre pixels, in a shape whose pixels are `factor` of theirs.
Stack rescaled_templates(Context& context, std::span<const Grid<float>> templates, double factor,
                         Shape shape) {
  std::vector<Stack> all;
  for (const Grid<float>& pixels : templates) {
    // A rim of zeros, which is what lies beyond.
    Grid<float> framed({pixels.nx + 2, pixels.ny + 2});
    pixels.each([&](int x, int y) { framed(x + 1, y + 1) = pixels(x, y); });
    const Int3 from = centre_of(framed.shape());
    const Int3 to = centre_of(shape);
    all.emplace_back(placed(context, to_image(context, framed),
                            {shape, factor, from.x - to.x * factor, from.y - to.y * factor}));
  }
  return concatenate(context, all);
}

std::vector<std::vector<float>> energies_of(Context& context, const Stack& templates) {
  std::vector<std::vector<float>> energies;
  for (const Image& each : templates)
    energies.push_back(
        ring_energies(context, fft(context, clip(context, each, {rings_a_cycle, rings_a_cycle}))));
  return energies;
}

/// The frequency, in cycles a pixel, below which nearly all that can be matched lies. Whitening and the CTF
/// weaken the lowest frequencies, for which a factor of the frequency stands here.
double detail_of(std::span<const std::vector<float>> energies) {
  std::vector<float> limits;
  for (std::vector<float> sums : energies) {
    for (int ring = 1; ring < noise_ring_count; ++ring)
      sums[ring] = (ring > 1 ? sums[ring - 1] : 0) + sums[ring] * static_cast<float>(ring);
    const auto reached = std::lower_bound(sums.begin() + 1, sums.end(), 0.9F * sums.back());
    limits.push_back(static_cast<float>(reached - sums.begin()) / rings_a_cycle);
  }
  return quantile_of(std::move(limits), 0.5);
}

/// The step at which a template that is half a step off loses about a twentieth of its score.
double step_for(const Stack& templates) {
  std::vector<float> orders;
  for (const Image& each : templates) {
    Grid<float> pixels(templates.shape());
    pixels.values = each.to_vector();
    const double mean = std::reduce(pixels.values.begin(), pixels.values.end(), 0.0) /
                        static_cast<double>(pixels.values.size());
    double turning = 0;
    double energy = 0;
    pixels.each([&](int x, int y) {
      const int u = x - pixels.nx / 2;
      const int v = y - pixels.ny / 2;
      const double along_x = (pixels.nearest(x + 1, y) - pixels.nearest(x - 1, y)) / 2.0;
      const double along_y = (pixels.nearest(x, y + 1) - pixels.nearest(x, y - 1)) / 2.0;
      turning += std::pow(u * along_y - v * along_x, 2);
      energy += std::pow(pixels(x, y) - mean, 2);
    });
    if (energy > 0) orders.push_back(static_cast<float>(std::sqrt(turning / energy)));
  }
  // The loss is (order * step / 2)^2 / 2, and whitening about doubles the order.
  const double order = 2 * std::max(quantile_of(std::move(orders), 0.5), 0.1F);
  return std::clamp(2 * std::sqrt(0.1) / order * 180 / std::numbers::pi, 4.0, 10.0);
}

std::vector<double> angles_for(const Stack& templates, const PickOptions& options) {
  if (!options.rotate) return {0};
  // Those that are chosen here include the quarter turns.
  const double count =
      options.step ? std::ceil(360 / *options.step - 1e-6) : 4 * std::ceil(90 / step_for(templates) - 1e-6);
  std::vector<double> angles(static_cast<std::size_t>(std::max(count, 1.0)));
  for (std::size_t i = 0; i < angles.size(); ++i) angles[i] = 360 * static_cast<double>(i) / count;
  return angles;
}

Shape square_of(double side) {
  const auto even = 2 * static_cast<std::int64_t>(std::ceil(side / 2));
  return {even, even};
}

/// Not worth resampling for a little.
double working_factor(double diameter, double across) {
  return diameter < 1.1 * across ? 1 : diameter / across;
}

/// A ball's projection, with each pixel averaged over its area.
Grid<float> ball_of(Shape shape, double diameter) {
  Grid<float> pixels(shape);
  const Int3 centre = centre_of(shape);
  pixels.each([&](int x, int y) {
    for (const double v : {-0.375, -0.125, 0.125, 0.375}) {
      for (const double u : {-0.375, -0.125, 0.125, 0.375}) {
        const double out = 2 * std::hypot(x - centre.x + u, y - centre.y + v) / diameter;
        pixels(x, y) += static_cast<float>(std::sqrt(std::max(1 - out * out, 0.0)) / 16);
      }
    }
  });
  return pixels;
}

TurnedWindow turned_window(Context& context, const Stack& upright, double angle) {
  const Shape shape = upright.shape();
  const Shape box = square_of(std::hypot(shape.nx, shape.ny) + 2);
  const CosSin turn = cos_sin_degrees(angle);
  const auto is_within = [](double at, std::int64_t length) {
    const std::int64_t centre = length / 2;
    return at + static_cast<double>(centre) > -0.5 && at + static_cast<double>(centre + 1 - length) < 0.5;
  };
  Marks inside(box);
  Grid<float> spans({2, box.ny});
  inside.each([&](int x, int y) {
    const int u = x - inside.nx / 2;
    const int v = y - inside.ny / 2;
    inside(x, y) =
        is_within(turn.cos * u + turn.sin * v, shape.nx) && is_within(turn.cos * v - turn.sin * u, shape.ny);
    if (inside(x, y) == 0) return;
    if (spans(1, y) == 0) spans(0, y) = static_cast<float>(x);
    spans(1, y) = static_cast<float>(x + 1);
  });
  const auto count = static_cast<double>(count_of(inside));

  std::vector<Stack> all;
  for (const Image& each : turned_templates(context, upright, {&angle, 1}, box, 1)) {
    Grid<float> pixels = to_grids(context, each).front();
    double mean = 0;
    double variance = 0;
    inside.each([&](int x, int y) { mean += inside(x, y) * (pixels(x, y) / count); });
    inside.each([&](int x, int y) { variance += inside(x, y) * std::pow(pixels(x, y) - mean, 2) / count; });
    const double scale = variance > 0 ? 1 / std::sqrt(variance) : 0;
    inside.each([&](int x, int y) {
      pixels(x, y) = static_cast<float>(inside(x, y) * (pixels(x, y) - mean) * scale);
    });
    all.emplace_back(to_image(context, pixels));
  }
  return {concatenate(context, all), to_image(context, spans), count};
}

void require_scannable(double side) {
  if (side > largest_template)
    throw InvalidArgument(fmt::format("match: templates may be {} of the images' pixels wide, not {:.0f}",
                                      largest_template, side));
}

}  // namespace

TemplateSet likelihood_templates(Context& context, const Stack& templates, double zoom,
                                 const PickOptions& options, std::vector<std::string>& notes) {
  auto [pixels, references, diameter, inverted] =
      usable_templates(context, templates, zoom, options.diameter, notes);
  for (Grid<float>& each : pixels) each = masked_template(context, each, diameter / zoom);
  if (std::ranges::all_of(pixels, is_blank))
    throw InvalidArgument("match: the templates are blank within the diameter");
  const auto at = [&, &all = pixels, across = 2 * mask_ends * diameter](double factor) {
    return rescaled_templates(context, all, factor / zoom, square_of(across / factor));
  };
  const double finest = working_factor(diameter, most_across);
  constexpr double band = 0.4;  // cycles a pixel, that resampling leaves whole
  const double needed = diameter / finest * detail_of(energies_of(context, at(finest))) / band;
  const double factor = working_factor(diameter, std::clamp(needed, fewest_across, most_across));
  const Stack upright = at(factor);
  std::vector<double> angles = angles_for(upright, options);
  // Turned from half the pixel size, or the interpolation would blur some angles more than others.
  const Shape box = upright.shape();
  std::vector<Stack> doubled;
  const Int3 centre = centre_of(box);
  for (const Image& each : upright)
    doubled.emplace_back(placed(
        context, each, {{2 * box.nx, 2 * box.ny}, 0.5, centre.x - 0.5 * box.nx, centre.y - 0.5 * box.ny}));
  Stack turned = turned_templates(context, concatenate(context, doubled), angles, box, 2);
  return {std::move(turned), std::move(references),        std::move(angles), factor,
          diameter,          energies_of(context, upright)};
}

TemplateSet blob_templates(Context& context, double diameter) {
  const double factor = working_factor(diameter, fewest_across);
  const Shape box = square_of(1.1 * diameter / factor + 2);
  std::vector<Stack> balls;
  // Few objects fill the circle that holds them.
  for (const double share : {0.7, 0.85, 1.0})
    balls.emplace_back(to_image(context, ball_of(box, share * diameter / factor)));
  const Stack all = concatenate(context, balls);

  return {all, std::vector<std::int64_t>(balls.size()), {0}, factor, diameter, energies_of(context, all),
          true};
}

TemplateSet plain_templates(Context& context, const Stack& templates, double zoom, const PickOptions& options,
                            std::vector<std::string>& notes) {
  Shape shape = templates.shape();
  require_scannable(zoom * static_cast<double>(longest_side(shape)));
  auto [pixels, references, diameter, inverted] =
      usable_templates(context, templates, zoom, options.diameter, notes);
  for (std::int64_t* side : {&shape.nx, &shape.ny})
    *side = std::max<std::int64_t>(std::llround(zoom * static_cast<double>(*side)), 2);
  const Stack upright = rescaled_templates(context, pixels, 1 / zoom, shape);
  std::vector<double> angles = angles_for(upright, options);
  if (angles.size() > 1 && shape.nx != shape.ny) {
    require_scannable(std::hypot(shape.nx, shape.ny) + 4);
    std::vector<TurnedWindow> windows;
    for (const double angle : angles) windows.push_back(turned_window(context, upright, angle));
    return {upright,  std::move(references), std::move(angles), 1, diameter, {}, false,
            inverted, std::move(windows)};
  }
  Stack turned = normalise(context, turned_templates(context, upright, angles, shape, 1));
  return {std::move(turned), std::move(references), std::move(angles), 1, diameter, {}, false, inverted};
}

TemplateSet plain_blob(Context& context, double diameter) {
  require_scannable(2 * mask_ends * diameter + 4);
  const Image ball = to_image(context, ball_of(square_of(2 * mask_ends * diameter + 2), diameter));
  return {normalise(context, ball), {0}, {0}, 1, diameter};
}

}  // namespace imgcache::detail
