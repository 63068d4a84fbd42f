#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/portable.hpp"
#include "image/context_state.hpp"
#include "image/piece.hpp"

namespace imgcache::detail {

/// One batch of an operation: declare operands and scratch, begin(), then enqueue kernels. Everything is
/// acquired at once, so the library never holds one thing while it waits for another.
class Step {
 public:
  /// Memory that exists from begin() until the step ends.
  template <class T>
  class Ref {
   public:
    Ref() = default;
    T* get() const { return static_cast<T*>(step_->address(operand_, offset_)); }
    /// For the result of read_texture(), which has no address.
    const Array& array() const { return step_->array(operand_); }

   private:
    friend class Step;
    Ref(const Step* step, std::size_t operand, std::int64_t offset = 0)
        : step_(step), operand_(operand), offset_(offset) {}
    const Step* step_ = nullptr;
    std::size_t operand_ = 0;
    std::int64_t offset_ = 0;  ///< in the scratch
  };

  /// With Place::cpu, operands are the host's copies, kernels run at once, and there is no scratch.
  explicit Step(Context& context, Place place = Place::gpu);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  /// A narrow piece is widened into scratch.
  Ref<const float> read(const Piece& piece) { return {this, add(piece, place_, Access::read)}; }
  Ref<float> modify(const Piece& piece) { return {this, add(piece, place_, Access::modify)}; }
  Ref<float> overwrite(const Piece& piece) { return {this, add(piece, place_, Access::overwrite)}; }
  /// The piece must not be narrow.
  Ref<const float> read_texture(const Piece& piece) {
    return {this, add(piece, Place::texture, Access::read)};
  }
  /// In the encoding that the piece has once the step has begun.
  Ref<std::byte> encoded(const Piece& piece, Access access) {
    return {this, add(piece, place_, access, true)};
  }

  template <class T>
  Ref<T> scratch(std::int64_t count) {
    const Ref<T> ref(this, in_scratch, scratch_bytes_);
    scratch_bytes_ += aligned(bytes_of<T>(count));
    return ref;
  }

  /// Scratch that is used only during one call, such as an FFT's, and so is shared by all who ask for it.
  Ref<char> work_area(std::int64_t bytes) {
    work_bytes_ = std::max(work_bytes_, aligned(bytes));
    return {this, in_scratch, after_scratch};
  }

  void begin();

  ContextState& context() const { return context_; }
  const Executor& executor() const { return executor_; }

  /// For a step of one kernel, which waits for earlier kernels before it writes. Calls `launch(overlaps)`,
  /// with true if none of those can still be writing what it reads.
  void launch_early(const std::function<void(bool)>& launch) const;

  /// Copies to `to` the result remembered with an operand under `key`, if there is one.
  bool recall(const Ref<const float>& operand, const std::string& key, float* to) const;
  /// Keeps a copy of a result until the operand changes, if there is room.
  void remember(const Ref<const float>& operand, const std::string& key, const float* result,
                std::int64_t size) const;

  /// For small tables that are no images, as are the next two.
  void copy_and_wait(void* to, const void* from, std::int64_t bytes) const;
  template <class T>
  void upload(T* to, const std::vector<T>& from) const {
    copy_and_wait(to, from.data(), bytes_of<T>(std::ssize(from)));
  }
  template <class T>
  std::vector<T> download(const T* from, std::int64_t count) const {
    std::vector<T> values(count);
    copy_and_wait(values.data(), from, bytes_of<T>(count));
    return values;
  }

  /// Downloads what the work so far gives, while the device goes on with what `enqueue` adds.
  void download_during(void* to, const void* from, std::int64_t bytes,
                       const std::function<void()>& enqueue) const;

  /// Rounds up to the alignment that CUDA's allocations have. Nothing is empty, so that each has an address.
  static constexpr std::int64_t aligned(std::int64_t bytes) {
    return divide_up(bytes > 0 ? bytes : 1, 256) * 256;
  }

 private:
  static constexpr std::size_t in_scratch = SIZE_MAX;
  static constexpr std::int64_t after_scratch = -1;

  std::size_t add(const Piece& piece, Place place, Access access, bool as_encoded = false);
  void acquire();
  void* address(std::size_t operand, std::int64_t offset) const;
  const Array& array(std::size_t operand) const;

  /// Hidden, because nvcc is slow to read the cache's headers.
  struct Locks;

  ContextState& context_;
  Place place_;
  Executor executor_;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t work_bytes_ = 0;
  std::unique_ptr<Locks> locks_;
};

}  // namespace imgcache::detail
