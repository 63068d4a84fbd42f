#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <span>

#include "core/interruption.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr int images_in_a_launch = 256;
constexpr int floats_in_a_block = 4096;
constexpr int threads_in_a_block = 256;

/// The addresses are among the kernel's arguments, because uploading a table would wait for the stream.
struct CopyImages {
  const float* from[images_in_a_launch];
  float* to;
  std::int64_t floats;
  std::int64_t blocks_in_an_image;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t block, char* /*shared*/) const {
    const std::int64_t image = block / blocks_in_an_image;
    const std::int64_t start = block % blocks_in_an_image * floats_in_a_block;
    const int count =
        floats - start < floats_in_a_block ? static_cast<int>(floats - start) : floats_in_a_block;
    const float* __restrict__ source = from[image] + start;
    float* __restrict__ target = to + image * floats + start;
    for (int i = team.rank(); i < count; i += team.members()) target[i] = source[i];
  }
};

void gather_on_device(Context& context, std::span<const Piece> sources, const Piece& target) {
  Step step(context);
  std::vector<Step::Ref<const float>> operands;
  operands.reserve(sources.size());
  for (const Piece& source : sources) operands.push_back(step.read(source));
  const auto result = step.overwrite(target);
  step.begin();

  CopyImages body{};
  body.floats = sources.front().size();
  body.blocks_in_an_image = divide_up(body.floats, floats_in_a_block);
  for (std::int64_t first = 0; first < target.count; first += images_in_a_launch) {
    const std::int64_t count = std::min<std::int64_t>(images_in_a_launch, target.count - first);
    for (std::int64_t i = 0; i < count; ++i) body.from[i] = operands[first + i].get();
    body.to = result.get() + first * body.floats;
    for_each_block<threads_in_a_block, 1, char>(step.executor(), count * body.blocks_in_an_image,
                                                threads_in_a_block, 0, body);
  }
}

void gather_on_host(std::span<const Piece> sources, const Piece& target) {
  const std::int64_t floats = sources.front().size();
  std::vector<float> pixels(target.size());
  for (std::int64_t i = 0; i < target.count; ++i) read_piece(sources[i], pixels.data() + i * floats);
  write_piece(target, pixels.data());
}

}  // namespace
}  // namespace detail

using namespace detail;

Stack select(Context& context, const Stack& images, const std::vector<std::int64_t>& positions) {
  for (const std::int64_t position : positions) require_position(images, position);
  const auto& state = Internals::state(images);
  const auto& store = state_of(context).store;
  const std::int64_t offset = Internals::first(images);
  const std::int64_t total = std::ssize(positions);
  state->verify();
  auto result = std::make_shared<StackState>(store, state->shape, state->domain, total);
  result->inherit_headers(headers_of(images).at(positions));

  // If the whole stack fits the device, its chunks stay there and the host waits for nothing.
  const std::int64_t image_bytes = bytes_of<float>(stored_shape(state->shape, state->domain).size());
  const bool fits =
      store == state->store && images.size() <= items_within(context, Share::nearly_all, image_bytes);
  const std::int64_t chunk = chunk_images(*store, state->shape, state->domain);
  for (std::int64_t first = 0; first < total; first += chunk) {
    const std::int64_t count = std::min(chunk, total - first);
    std::vector<Piece> sources;
    sources.reserve(count);
    for (std::int64_t i = 0; i < count; ++i)
      sources.push_back(state->piece(offset + positions[first + i], 1));
    const Piece target = new_piece(store, state->shape, state->domain, count);
    const std::optional<Place> borrowed = borrowed_place(*sources.front().entry);
    bool done = false;
    if (borrowed ? *borrowed == Place::gpu && store == state->store : fits) {
      try {
        gather_on_device(context, sources, target);
        done = true;
      } catch (const CacheFull&) {  // NOLINT(bugprone-empty-catch): too few slots, or too much is locked
      }
    }
    if (!done) gather_on_host(sources, target);
    result->place(first, target);
    Interruption::check();
  }
  return Internals::make<Stack>(std::move(result));
}

}  // namespace imgcache
