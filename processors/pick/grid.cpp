#include "pick/grid.hpp"

#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

Marks grown(Marks marks, int times) {
  for (int time = 0; time < times; ++time) {
    Marks next = marks;
    marks.each([&](int x, int y) {
      if (marks(x, y) == 0) return;
      for (int v = std::max(y - 1, 0); v <= std::min(y + 1, marks.ny - 1); ++v) {
        for (int u = std::max(x - 1, 0); u <= std::min(x + 1, marks.nx - 1); ++u) {
          if (time % 2 == 0 || u == x || v == y) next(u, v) = 1;
        }
      }
    });
    marks = std::move(next);
  }
  return marks;
}

Grid<int> regions_of(const Marks& marks) {
  Grid<int> regions(marks.shape());
  std::vector<std::pair<int, int>> waiting;
  int number = 0;
  const auto join = [&](int x, int y) {
    if (x < 0 || y < 0 || x >= marks.nx || y >= marks.ny || marks(x, y) == 0 || regions(x, y) != 0) return;
    regions(x, y) = number;
    waiting.emplace_back(x, y);
  };
  marks.each([&](int x, int y) {
    if (marks(x, y) == 0 || regions(x, y) != 0) return;
    ++number;
    join(x, y);
    while (!waiting.empty()) {
      const auto [u, v] = waiting.back();
      waiting.pop_back();
      join(u - 1, v), join(u + 1, v), join(u, v - 1), join(u, v + 1);
    }
  });
  return regions;
}

std::int64_t count_of(const Marks& marks) { return std::ranges::count(marks.values, 1); }

float quantile_of(std::vector<float> values, double share) {
  if (values.empty()) return 0;
  const auto rank = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  const auto at = values.begin() + std::min(rank, std::ssize(values) - 1);
  std::ranges::nth_element(values, at);
  return *at;
}

std::vector<Grid<float>> to_grids(Context& context, const Image& image) {
  const Shape shape = image.shape();
  Step step(context);
  const auto from = step.read(piece_of(image, 0));
  step.begin();
  const std::vector<float> values = step.download(from.get(), shape.size());
  std::vector<Grid<float>> grids(shape.nz, Grid<float>(shape));
  for (std::int64_t z = 0; z < shape.nz; ++z)
    std::copy_n(&values[z * shape.nx * shape.ny], shape.nx * shape.ny, grids[z].values.begin());
  return grids;
}

Image to_image(Context& context, const Grid<float>& grid) {
  const Piece piece = new_piece(state_of(context).store, grid.shape(), Domain::real, 1);
  Step step(context);
  const auto to = step.overwrite(piece);
  step.begin();
  step.upload(to.get(), grid.values);
  return make_image(piece);
}

Image weights_without(Context& context, const Marks& marks) {
  Grid<float> weights(marks.shape());
  std::ranges::transform(marks.values, weights.values.begin(), [](int mark) { return mark ? 0.0F : 1.0F; });
  return to_image(context, weights);
}

}  // namespace imgcache::detail
