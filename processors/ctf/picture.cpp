#include "ctf/picture.hpp"

#include <algorithm>
#include <cmath>

#include "ctf/thon_model.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"

namespace imgcache::detail {
namespace {

/// For each ring, the mean of some values over the rings within its reach.
std::vector<double> means_nearby(const std::vector<float>& values, const std::vector<int>& ring_of,
                                 const std::vector<int>& reaches) {
  std::vector<double> sums(reaches.size()), counts(reaches.size()), means;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums[ring_of[i]] += values[i];
    counts[ring_of[i]] += 1;
  }
  const auto rings = static_cast<int>(reaches.size());
  for (int ring = 0; ring < rings; ++ring) {
    // The same to either side, and each ring alike, so that a slope does not move the mean.
    const int reach = std::min({reaches[ring], std::max(ring - 2, 0), rings - 1 - ring});
    double sum = 0, weights = 0;
    for (int near = ring - reach; near <= ring + reach; ++near) {
      if (counts[near] == 0) continue;
      const int weight = reach + 1 - std::abs(near - ring);
      sum += weight * sums[near] / counts[near];
      weights += weight;
    }
    means.push_back(weights > 0 ? sum / weights : 0);
  }
  return means;
}

}  // namespace

Image ctf_picture(Context& context, const Image& spectrum, const std::optional<CtfTerms>& ctf) {
  const Int3 shape = to_int3(spectrum.shape());
  const auto side = static_cast<float>(shortest_side(spectrum.shape()));
  const auto frequency = [](int at, int length) {
    const int from_centre = at - length / 2;
    return static_cast<float>(from_centre) / static_cast<float>(length);
  };
  std::vector<int> ring_of;
  for (int y = 0; y < shape.y; ++y) {
    for (int x = 0; x < shape.x; ++x) {
      const Complex at{frequency(x, shape.x), frequency(y, shape.y)};
      ring_of.push_back(static_cast<int>(std::lround(side * std::sqrt(squared(at)))));
    }
  }
  std::vector<int> reaches(ring_of.front() + 1);
  for (int ring = 0; ring < std::ssize(reaches); ++ring) {
    const double period = ctf ? ring_period(*ctf, ring / double{side}) : 1;
    reaches[ring] = static_cast<int>(side * std::clamp(period, 1.0 / 64, 1.0 / 12));
  }

  std::vector<float> pixels = spectrum.to_vector(), sizes(pixels.size());
  const std::vector<double> background = means_nearby(pixels, ring_of, reaches);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] -= static_cast<float>(background[ring_of[i]]);
    sizes[i] = std::abs(pixels[i]);
  }
  const std::vector<double> size = means_nearby(sizes, ring_of, reaches);
  for (int y = 0, i = 0; y < shape.y; ++y) {
    for (int x = 0; x < shape.x; ++x, ++i) {
      const double limit = 2.5 * size[ring_of[i]];
      pixels[i] = ctf && x < shape.x / 2
                      ? -unit_turn(2 * ctf->phase(frequency(x, shape.x), frequency(y, shape.y))).re
                  : limit > 0 ? static_cast<float>(std::clamp(pixels[i] / limit, -1.0, 1.0))
                              : 0;
    }
  }

  const Piece piece = new_piece(state_of(context).store, spectrum.shape(), Domain::real, 1);
  write_piece(piece, pixels.data());
  Image picture = make_image(piece);
  picture.header() = basic_header(spectrum.header());
  return picture;
}

}  // namespace imgcache::detail
