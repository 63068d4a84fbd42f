#include "boxes/contrast.hpp"

#include <algorithm>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <numeric>

#include "boxes/box_cutting.hpp"

namespace imgcache::jobs {
namespace {

/// Boxes from all over a few micrographs, which are at even distances.
std::vector<std::int64_t> sample_of_boxes(const BoxPlaces& places, std::int64_t most) {
  const std::int64_t count = std::ssize(places.boxes);
  constexpr std::int64_t enough_fields = 3;
  constexpr std::int64_t most_fields = 24;
  std::vector<std::int64_t> boxes;
  std::vector<std::int32_t> fields;
  for (std::int64_t turn = 0; turn < most_fields && (turn < enough_fields || std::ssize(boxes) < most);
       ++turn) {
    // The golden ratio spreads any number of them evenly.
    const double place = std::fmod(0.618 * static_cast<double>(turn), 1.0);
    const std::int32_t field =
        places.boxes[static_cast<std::int64_t>(place * static_cast<double>(count))].field;
    if (std::ranges::count(fields, field) > 0) continue;
    fields.push_back(field);
    for (std::int64_t box = 0; box <= places.fields[field].last_box; ++box) {
      if (places.boxes[box].field == field) boxes.push_back(box);
    }
  }
  const std::int64_t found = std::ssize(boxes);
  const std::int64_t kept = std::min(found, most);
  for (std::int64_t i = 0; i < kept; ++i) boxes[i] = boxes[i * found / kept];
  boxes.resize(kept);
  return boxes;
}

/// The sum within a soft disc, which has unit variance for white noise.
double weight_in_disc(const float* pixels, std::int64_t box, double radius) {
  double sum = 0;
  double squares = 0;
  for (std::int64_t y = -box / 2; y < box - box / 2; ++y) {
    for (std::int64_t x = -box / 2; x < box - box / 2; ++x, ++pixels) {
      const double weight = 1 - static_cast<double>(x * x + y * y) / (radius * radius);
      if (weight <= 0) continue;
      sum += weight * *pixels;
      squares += weight * weight;
    }
  }
  return sum / std::sqrt(squares);
}

}  // namespace

Contrast measure_contrast(const std::shared_ptr<const BoxPlaces>& places, std::int64_t box) {
  const std::vector<std::int64_t> boxes =
      sample_of_boxes(*places, std::clamp<std::int64_t>(8_MiB / (box * box), 8, 96));
  // On the CPU, so that all devices and ranks agree.
  Cache cache({.device = Device::cpu(), .threads = 1});
  const BoxCutting cutting(cache, places, {.box = box, .contrast = Contrast::bright},
                           BoxCutting::Reading::sparse);
  std::vector<float> pixels(boxes.size() * box * box);
  detail::read_piece(cutting.cut(boxes), pixels.data());

  // The objects' size is not known, and a hollow one has the other sign in its middle.
  double strongest = 0;
  bool most_agree = false;
  for (const double share : {0.05, 0.1, 0.2, 0.375}) {
    std::vector<double> weights;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      const double weight = weight_in_disc(&pixels[i * box * box], box, share * static_cast<double>(box));
      if (std::isfinite(weight)) weights.push_back(weight);
    }
    const auto count = static_cast<double>(weights.size());
    const double strength =
        std::accumulate(weights.begin(), weights.end(), 0.0) / std::sqrt(std::max(count, 1.0));
    if (std::abs(strength) <= std::abs(strongest)) continue;
    strongest = strength;
    const auto bright = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
    most_agree = static_cast<double>(bright) >= 0.7 * count;
  }
  constexpr double clear = 5;
  return strongest > clear && most_agree ? Contrast::bright : Contrast::dark;
}

}  // namespace imgcache::jobs
