#include "common/pixels.hpp"
#include "device/launch.cuh"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "image/step.hpp"
#include "search/noise_levels.hpp"

namespace imgcache::detail {
namespace {

struct CellPowers {
  const float* noise;
  int pitch;
  Int3 measured;
  Int3 cells;
  float* powers;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t cell) const {
    const auto edge = [](std::int64_t index, int length, int count) {
      return static_cast<int>(index * length / count);
    };
    const int left = edge(cell % cells.x, measured.x, cells.x);
    const int top = edge(cell / cells.x, measured.y, cells.y);
    const int width = edge(cell % cells.x + 1, measured.x, cells.x) - left;
    const int height = edge(cell / cells.x + 1, measured.y, cells.y) - top;
    float sum = 0;
    share_sites(team, width, height, 1, [&](int x, int y, int /*z*/, std::int64_t /*within*/) {
      const float value = noise[std::int64_t{top + y} * pitch + left + x];
      sum += value * value;
    });
    sum = team.reduce(sum, Plus());
    if (team.rank() == 0) powers[cell] = sum / static_cast<float>(width * height);
  }
};

struct ScaleByCells {
  Pixels factors;
  Int3 measured;
  float* image;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto place = [](int pixel, int length, int count) {
      const float at =
          (static_cast<float>(pixel) + 0.5F) * static_cast<float>(count) / static_cast<float>(length) - 0.5F;
      const int middle = count / 2;
      return std::min(std::max(at, 0.0F), static_cast<float>(count - 1)) - static_cast<float>(middle);
    };
    image[site.flat] *= bilinear(factors, 0, place(site.x, measured.x, factors.shape.x),
                                 place(site.y, measured.y, factors.shape.y));
  }
};

/// Over five cells on each axis, so that chance counts for little. A strong molecule's cells are cut down.
std::vector<float> pooled(const std::vector<float>& powers, Int3 cells) {
  std::vector<float> means;
  for (int cell = 0; cell < cells.size(); ++cell) {
    std::vector<float> near;
    for (int dy = -2; dy <= 2; ++dy) {
      for (int dx = -2; dx <= 2; ++dx) {
        if (cells.contains(cell % cells.x + dx, cell / cells.x + dy, 0))
          near.push_back(powers[cell + dy * cells.x + dx]);
      }
    }
    std::sort(near.begin(), near.end());
    float sum = 0;
    for (const float power : near) sum += std::min(power, 1.5F * near[near.size() / 2]);
    means.push_back(sum / static_cast<float>(near.size()));
  }
  return means;
}

/// Cells that are above the median only by chance get its factor. Their own would lower each peak a little,
/// as the peak is part of their power.
std::vector<float> factors_for(std::vector<float> powers) {
  std::vector<float> sorted = powers;
  std::sort(sorted.begin(), sorted.end());
  const auto not_blank =
      std::lower_bound(sorted.begin(), sorted.end(), 0.05F * sorted[sorted.size() * 9 / 10]);
  const float median = not_blank[(sorted.end() - not_blank) / 2];
  const float deviation = std::min(median - not_blank[(sorted.end() - not_blank) / 6], 0.04F * median);
  for (float& power : powers) {
    const float excess = std::min(power - median, 2 * (power - median - 2 * deviation));
    power = median > 0 ? 1 / std::sqrt(median + std::max(excess, 0.0F)) : 0;
  }
  return powers;
}

}  // namespace

void even_out_noise(Context& context, Image& image, const Image& noise, Shape measured, double diameter) {
  const auto count = [&](std::int64_t side) {
    return std::max(static_cast<int>(static_cast<double>(side) / std::max(diameter / 2, 16.0)), 1);
  };
  const Int3 cells{count(measured.nx), count(measured.ny), 1};
  Step step(context);
  const auto from = step.read(piece_of(noise, 0));
  const auto to = step.modify(piece_of(image, 0));
  const auto table = step.scratch<float>(cells.size());
  step.begin();
  for_each_team(
      step.executor(), cells.size(), measured.size() / cells.size(),
      CellPowers{from.get(), static_cast<int>(noise.shape().nx), to_int3(measured), cells, table.get()});
  step.upload(table.get(), factors_for(pooled(step.download(table.get(), cells.size()), cells)));
  for_each(step.executor(), image.shape(), 1,
           ScaleByCells{{table.get(), cells}, to_int3(measured), to.get()});
}

}  // namespace imgcache::detail
