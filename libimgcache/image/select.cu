#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <span>

#include "core/interruption.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/fetch.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr int images_in_a_launch = 256;
constexpr int words_in_a_block = 4096;
constexpr int threads_in_a_block = 256;

/// The addresses are among the kernel's arguments, because uploading a table would wait for the stream.
template <class Word>
struct CopyImages {
  const Word* from[images_in_a_launch];
  Word* to;
  std::int64_t words;
  std::int64_t blocks_in_an_image;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t block, char* /*shared*/) const {
    const std::int64_t image = block / blocks_in_an_image;
    const std::int64_t start = block % blocks_in_an_image * words_in_a_block;
    const int count = words - start < words_in_a_block ? static_cast<int>(words - start) : words_in_a_block;
    const Word* __restrict__ source = from[image] + start;
    Word* __restrict__ target = to + image * words + start;
    for (int i = team.rank(); i < count; i += team.members()) target[i] = source[i];
  }
};

template <class Word>
void copy_images(const Executor& executor, std::span<const void* const> from, void* to, std::int64_t bytes) {
  CopyImages<Word> body{};
  body.words = bytes / bytes_of<Word>(1);
  body.blocks_in_an_image = divide_up(body.words, words_in_a_block);
  for (std::int64_t first = 0; first < std::ssize(from); first += images_in_a_launch) {
    const std::int64_t count = std::min<std::int64_t>(images_in_a_launch, std::ssize(from) - first);
    for (std::int64_t i = 0; i < count; ++i) body.from[i] = static_cast<const Word*>(from[first + i]);
    body.to = static_cast<Word*>(to) + first * body.words;
    for_each_block<threads_in_a_block, 1, char>(executor, count * body.blocks_in_an_image, threads_in_a_block,
                                                0, body);
  }
}

/// Empty if a write has just widened some that were to be copied narrow.
Piece gather_on_device(Context& context, std::span<const Piece> sources, Encoding encoding) {
  const Piece& model = sources.front();
  Piece target =
      new_piece(state_of(context).store, model.shape(), model.domain(), std::ssize(sources), encoding);
  Step step(context);
  std::vector<Step::Ref<const float>> floats;
  std::vector<Step::Ref<std::byte>> narrow;
  for (const Piece& source : sources)
    encoding.is_narrow() ? narrow.push_back(step.encoded(source, Access::read))
                         : floats.push_back(step.read(source));
  const auto result = step.encoded(target, Access::overwrite);
  step.begin();

  std::vector<const void*> from(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (encoding.is_narrow() && sources[i].encoding() != encoding) return {};
    from[i] = encoding.is_narrow() ? static_cast<const void*>(narrow[i].get()) : floats[i].get();
  }
  const std::int64_t bytes = encoding.image_bytes(model.size());
  (bytes % 4 == 0 ? copy_images<float> : copy_images<unsigned char>)(step.executor(), from, result.get(),
                                                                     bytes);
  return target;
}

/// Uploads only those images that are not on the device, and not their chunks.
Piece gather_and_fetch(Context& context, std::vector<Piece> sources, Encoding encoding) {
  const std::vector<std::size_t> absent = find_absent(sources);
  if (absent.size() == sources.size()) return fetch(context, sources, encoding, Place::gpu);
  std::vector<Piece> wanted;
  for (const std::size_t i : absent) wanted.push_back(sources[i]);
  if (!wanted.empty()) {
    const Piece fetched = fetch(context, wanted, encoding, Place::gpu);
    if (!fetched.entry) return {};
    for (std::int64_t next = 0; const std::size_t i : absent) sources[i] = {fetched.entry, next++, 1};
  }
  return gather_on_device(context, sources, encoding);
}

/// One at a time, which needs the least room, and serves for any cache and any mix of encodings.
Piece gather_on_host(Context& context, std::span<const Piece> sources) {
  const Piece& model = sources.front();
  Piece target = new_piece(state_of(context).store, model.shape(), model.domain(), std::ssize(sources));
  std::vector<float> pixels(target.size());
  for (std::int64_t i = 0; i < target.count; ++i) read_piece(sources[i], pixels.data() + i * model.size());
  write_piece(target, pixels.data());
  return target;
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
  const bool fits = fits_device(context, images);
  const Encoding encoding = encoding_of(images);
  const std::int64_t image_bytes = encoding.image_bytes(stored_shape(state->shape, state->domain).size());
  const bool result_fits = total <= items_within(context, Share::nearly_all, image_bytes);
  const std::int64_t chunk = selected_chunk_images(*store, state->shape, state->domain);
  for (std::int64_t first = 0; first < total; first += chunk) {
    const std::int64_t count = std::min(chunk, total - first);
    std::vector<Piece> sources;
    sources.reserve(count);
    for (std::int64_t i = 0; i < count; ++i)
      sources.push_back(state->piece(offset + positions[first + i], 1));
    const std::optional<Place> borrowed = borrowed_place(*sources.front().entry);
    Piece target;
    try {
      if (store == state->store) {
        target = (borrowed ? *borrowed == Place::gpu : fits) ? gather_on_device(context, sources, encoding)
                 : result_fits                               ? gather_and_fetch(context, sources, encoding)
                                                             : fetch(context, sources, encoding, Place::cpu);
      }
    } catch (const CacheFull&) {  // NOLINT(bugprone-empty-catch): too few slots, or too much is locked
    }
    result->place(first, target.entry ? target : gather_on_host(context, sources));
    Interruption::check();
  }
  return Internals::make<Stack>(std::move(result));
}

}  // namespace imgcache
