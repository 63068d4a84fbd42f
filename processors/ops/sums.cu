#include <imgcache/processors/sums.hpp>

#include "common/edge_mean.cuh"
#include "common/operand.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

struct ColumnSum {
  Pixels images;
  float* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    double sum = 0;
    for (int y = 0; y < images.shape.y; ++y) sum += images(site.image, site.x, y, 0);
    sums[site.flat] = static_cast<float>(sum);
  }
};

}  // namespace
}  // namespace detail

using namespace detail;

Stack column_sum(Context& context, const Stack& images, const ColumnSumOptions& options) {
  require_real("column_sum", images, 1, 2);
  const Shape row{images.shape().nx};
  return map_stack(context, images, nullptr, {row}, [&](Step& step, const Batch& batch, const auto& out) {
    const Operand operand(step, batch.images, options.texture);
    step.begin();
    for_each(step.executor(), row, batch.images.count, ColumnSum{operand.pixels(), out.get()});
  });
}

Image column_sum(Context& context, const Image& image, const ColumnSumOptions& options) {
  return detail::only_image(column_sum(context, Stack(image), options));
}

std::vector<float> edge_mean(Context& context, const Stack& images) {
  require_real("edge_mean", images);
  std::vector<float> all;
  for_each_batch(context, images, nullptr, images.size(), [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    Step step(context);
    const Operand operand(step, batch.images, false);
    const auto means = step.scratch<float>(count);
    step.begin();
    for_each_team(step.executor(), count, 4 * images.shape().nx,
                  EdgeMean<Pixels>{operand.pixels(), means.get()});
    for (const float mean : step.download(means.get(), count)) all.push_back(mean);
  });
  return all;
}

float edge_mean(Context& context, const Image& image) { return edge_mean(context, Stack(image)).front(); }

}  // namespace imgcache
