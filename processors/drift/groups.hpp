#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "image/batches.hpp"

// Steps over groups of frames. A chunk may hold just one large frame, so a group spans chunks, and kernels
// read integer pixels as they are stored.

namespace imgcache::detail {

/// Where one frame of a group is.
struct FrameSlot {
  const void* from = nullptr;
  void* to = nullptr;                   ///< its result, in map_groups()
  PixelType type = PixelType::float32;  ///< of `from`; never float16
};

/// A step that reads consecutive frames. Declare the rest, begin(), then enqueue kernels.
class FrameGroup {
 public:
  /// Values that begin() uploads, with all the others in one copy.
  template <class T>
  class Table {
   public:
    const T* get() const { return reinterpret_cast<const T*>(group_->uploaded_.get() + offset_); }

   private:
    friend class FrameGroup;
    Table(const FrameGroup* group, std::size_t offset) : group_(group), offset_(offset) {}
    const FrameGroup* group_;
    std::size_t offset_;
  };

  FrameGroup(Context& context, const Stack& frames, std::int64_t first_frame, std::int64_t frame_count);
  FrameGroup(const FrameGroup&) = delete;
  FrameGroup& operator=(const FrameGroup&) = delete;
  /// Waits until the tables are uploaded. The kernels are enqueued by then, so the device does not fall idle.
  ~FrameGroup();

  Step step;
  const std::int64_t first;
  const std::int64_t count;

  template <class T>
  Table<T> table(const T* values, std::int64_t length) {
    const std::size_t offset = Step::aligned(std::ssize(tables_));
    tables_.resize(offset + bytes_of<T>(length));
    if (length > 0) std::memcpy(&tables_[offset], values, bytes_of<T>(length));
    return {this, offset};
  }
  template <class T>
  Table<T> table(const std::vector<T>& values) {
    return table(values.data(), std::ssize(values));
  }
  /// The group's part of a table with so many values for each frame of the stack.
  template <class T>
  Table<T> rows(const std::vector<T>& values, std::int64_t each = 1) {
    return table(values.data() + first * each, count * each);
  }

  /// The next frames' results go into this new piece.
  void overwrite(const Piece& piece) { outputs_.push_back({piece, step.encoded(piece, Access::overwrite)}); }

  void begin();
  /// One for each frame, on the device.
  const FrameSlot* slots() const { return reinterpret_cast<const FrameSlot*>(uploaded_.get()); }
  const Executor& executor() const { return step.executor(); }

 private:
  struct Part {
    Piece piece;
    Step::Ref<std::byte> encoded{};
    std::optional<Step::Ref<const float>> widened{};
  };

  std::vector<Part> inputs_;
  std::vector<Part> outputs_;
  std::vector<std::byte> tables_;
  Step::Ref<std::byte> uploaded_;
  bool is_uploading_ = false;
  std::shared_ptr<Marker> upload_;
};

/// Calls `body` for each group in turn. It must be safe to repeat until its begin() has returned.
void for_each_group(Context& context, const Stack& frames, std::int64_t scratch_bytes_each,
                    const std::function<void(FrameGroup&)>& body);

/// Makes a stack with an image for each frame, and no headers. `body` fills FrameSlot::to.
Stack map_groups(Context& context, const Stack& frames, Shape shape, PixelType type,
                 std::int64_t scratch_bytes_each, const std::function<void(FrameGroup&)>& body);

/// Joins the results for a few frames at a time, so that what is made on the way takes little room.
Stack in_parts(Context& context, const Stack& frames, const std::function<Stack(const Stack&)>& process);

/// Calls `body` with a frame's pixels in their own type.
template <class Body>
IMGCACHE_INLINE void with_pixels(const FrameSlot& slot, const Body& body) {
  switch (slot.type) {
    case PixelType::uint8:
      return body(static_cast<const std::uint8_t*>(slot.from));
    case PixelType::int8:
      return body(static_cast<const std::int8_t*>(slot.from));
    case PixelType::uint16:
      return body(static_cast<const std::uint16_t*>(slot.from));
    case PixelType::int16:
      return body(static_cast<const std::int16_t*>(slot.from));
    default:
      return body(static_cast<const float*>(slot.from));
  }
}

}  // namespace imgcache::detail
