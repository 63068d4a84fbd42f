#include "pick/grid.hpp"

#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {

Marks grown(Marks marks, int times) {
  const std::size_t nx = marks.nx;
  const auto join = [](unsigned char* to, const unsigned char* from, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) to[i] |= from[i];
  };
  for (int time = 0; time < times; ++time) {
    std::vector<unsigned char> from = marks.values;
    unsigned char* const to = marks.values.data();
    for (std::size_t row = 0; row < from.size(); row += nx) {
      join(to + row, from.data() + row + 1, nx - 1);
      join(to + row + 1, from.data() + row, nx - 1);
    }
    if (time % 2 == 0) from = marks.values;  // a square, and else a cross
    join(to, from.data() + nx, from.size() - nx);
    join(to + nx, from.data(), from.size() - nx);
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
