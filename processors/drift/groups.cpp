#include "drift/groups.hpp"

#include <imgcache/core/bytes.hpp>
#include <imgcache/image/select.hpp>

#include "image/stack_state.hpp"

namespace imgcache::detail {

FrameGroup::FrameGroup(Context& context, const Stack& frames, std::int64_t first_frame,
                       std::int64_t frame_count)
    : step(context), first(first_frame), count(frame_count), tables_(bytes_of<FrameSlot>(frame_count)) {
  for (std::int64_t done = 0; done < count; done += inputs_.back().piece.count) {
    Part part{fitting(piece_of(frames, first + done, count - done))};
    if (part.piece.encoding().type == PixelType::float16) {
      part.widened = step.read(part.piece);
    } else {
      part.encoded = step.encoded(part.piece, Access::read);
    }
    inputs_.push_back(std::move(part));
  }
}

void FrameGroup::begin() {
  uploaded_ = step.scratch<std::byte>(std::ssize(tables_));
  step.begin();
  std::vector<FrameSlot> places;
  for (const Part& part : inputs_) {
    const Encoding encoding = part.widened ? Encoding() : part.piece.encoding();
    const std::byte* start =
        part.widened ? reinterpret_cast<const std::byte*>(part.widened->get()) : part.encoded.get();
    for (std::int64_t i = 0; i < part.piece.count; ++i)
      places.push_back({start + i * encoding.image_bytes(part.piece.shape().size()), nullptr, encoding.type});
  }
  auto place = places.begin();
  for (const Part& part : outputs_) {
    for (std::int64_t i = 0; i < part.piece.count; ++i, ++place)
      place->to = part.encoded.get() + i * part.piece.encoding().image_bytes(part.piece.shape().size());
  }
  std::memcpy(tables_.data(), places.data(), bytes_of<FrameSlot>(count));
  Queue& queue = *executor().queue;
  queue.copy(uploaded_.get(), tables_.data(), std::ssize(tables_));
  is_uploading_ = true;
  upload_ = queue.record();
}

FrameGroup::~FrameGroup() {
  if (upload_) {
    upload_->drain();
  } else if (is_uploading_) {
    retry_in_destructor([&] { executor().queue->synchronize(); });
  }
}

static std::int64_t group_limit(Context& context, const Stack& frames, std::int64_t scratch_bytes_each) {
  constexpr std::int64_t most_frames = 4096;  // for the sake of their tables
  const Executor& executor = state_of(context).executor;
  const std::int64_t each = scratch_bytes_each + bytes_of<float>(frames.shape().size());
  const std::int64_t wanted =
      executor.kind() == DeviceKind::cuda ? 4_GiB : executor.workers->threads() * 32_MiB;
  const std::int64_t limit =
      std::min({wanted / each, items_within(context, Share::batch, each), most_frames});
  return std::max<std::int64_t>(limit, 1);
}

void for_each_group(Context& context, const Stack& frames, std::int64_t scratch_bytes_each,
                    const std::function<void(FrameGroup&)>& body) {
  in_batches(context, frames.size(), group_limit(context, frames, scratch_bytes_each),
             [&](std::int64_t first, std::int64_t count) {
               FrameGroup group(context, frames, first, count);
               body(group);
             });
}

Stack map_groups(Context& context, const Stack& frames, Shape shape, PixelType type,
                 std::int64_t scratch_bytes_each, const std::function<void(FrameGroup&)>& body) {
  const auto& store = state_of(context).store;
  const Encoding encoding{type};
  auto result = std::make_shared<StackState>(store, shape, Domain::real, frames.size(), encoding);
  for_each_group(
      context, frames, scratch_bytes_each + encoding.image_bytes(shape.size()), [&](FrameGroup& group) {
        const std::int64_t chunk = chunk_images(*store, shape, Domain::real);
        std::vector<Piece> pieces;
        for (std::int64_t done = 0; done < group.count; done += chunk) {
          pieces.push_back(
              new_piece(store, shape, Domain::real, std::min(chunk, group.count - done), encoding));
          group.overwrite(pieces.back());
        }
        body(group);
        for (std::int64_t i = 0; i < std::ssize(pieces); ++i)
          result->place(group.first + i * chunk, pieces[i]);
      });
  return Internals::make<Stack>(std::move(result));
}

Stack in_parts(Context& context, const Stack& frames, const std::function<Stack(const Stack&)>& process) {
  const std::int64_t few = group_limit(context, frames, 0);
  std::vector<Stack> parts;
  for (std::int64_t first = 0; first < frames.size(); first += few)
    parts.push_back(process(frames.slice(first, std::min(first + few, frames.size()))));
  return concatenated_view(parts);
}

}  // namespace imgcache::detail
