#include <cmath>

#include "common/pixels.hpp"
#include "core/angles.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "pick/turn.hpp"

namespace imgcache::detail {
namespace {

struct TurnTemplate {
  Pixels from;
  const Complex* turns;
  Int3 centre;
  float* to;

  /// Keys's kernel.
  IMGCACHE_INLINE static float cubic(float distance) {
    const float t = std::abs(distance);
    return t < 1 ? (1.5F * t - 2.5F) * t * t + 1 : ((-0.5F * t + 2.5F) * t - 4) * t + 2;
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex at = conj(turns[site.image]) *
                       Complex{static_cast<float>(site.x - centre.x), static_cast<float>(site.y - centre.y)};
    const auto left = static_cast<int>(std::floor(at.re));
    const auto top = static_cast<int>(std::floor(at.im));
    float sum = 0;
    for (int y = top - 1; y <= top + 2; ++y) {
      float row = 0;
      for (int x = left - 1; x <= left + 2; ++x)
        row += cubic(static_cast<float>(x) - at.re) *
               pixel_or_zero(from, 0, x + from.shape.x / 2, y + from.shape.y / 2);
      sum += cubic(static_cast<float>(y) - at.im) * row;
    }
    to[site.flat] = sum;
  }
};

}  // namespace

Stack turned_templates(Context& context, const Stack& images, std::span<const double> angles, Shape shape,
                       double zoom) {
  std::vector<float> turns;
  for (const double angle : angles) {
    const auto [cos, sin] = cos_sin_degrees(angle);
    turns.insert(turns.end(), {static_cast<float>(zoom * cos), static_cast<float>(zoom * sin)});
  }
  const std::int64_t each = std::ssize(angles);
  const Stack table = stack_of_rows(context, turns, 2 * each);
  auto turned = Internals::make<Stack>(
      std::make_shared<StackState>(state_of(context).store, shape, Domain::real, images.size() * each));
  for_each_batch(context, turned, nullptr, turned.size(), [&](const Batch& batch) {
    const Piece piece = piece_of(turned, batch.position, batch.images.count);
    Step step(context);
    const std::int64_t first = batch.position / each;
    const std::int64_t end = batch.position + piece.count;
    std::vector<Step::Ref<const float>> sources;
    for (std::int64_t i = first; i * each < end; ++i) sources.push_back(step.read(piece_of(images, i, 1)));
    const auto all_turns = step.read(piece_of(table, 0));
    const auto to = step.overwrite(piece);
    step.begin();
    for (std::int64_t i = first; i * each < end; ++i) {
      const std::int64_t begin = std::max(i * each, batch.position);
      for_each(step.executor(), shape, std::min((i + 1) * each, end) - begin,
               TurnTemplate{{sources[i - first].get(), to_int3(images.shape())},
                            reinterpret_cast<const Complex*>(all_turns.get()) + (begin - i * each),
                            centre_of(shape),
                            to.get() + (begin - batch.position) * shape.size()});
    }
  });
  return turned;
}

}  // namespace imgcache::detail
