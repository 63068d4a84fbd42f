#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace imgcache {

/// Chooses what leaves the device. It serves one cache, which calls it under its mutex: it needs no locking
/// of its own, and must not use the cache or its images. Slots are small numbers, from 0, and are reused.
class EvictionPolicy {
 public:
  using Evictable = std::function<bool(std::int64_t slot)>;

  virtual ~EvictionPolicy() = default;

  /// The image or chunk `id` took a slot.
  virtual void admitted(std::int64_t slot, std::uint64_t id) noexcept = 0;
  /// It was acquired, which also follows its admission.
  virtual void used(std::int64_t slot) noexcept = 0;
  virtual void removed(std::int64_t slot) noexcept = 0;

  /// The best of the slots that `evictable` accepts. If the answer is none of them, the cache chooses.
  /// It should not throw.
  virtual std::optional<std::int64_t> victim(const Evictable& evictable) = 0;

  /// How many bytes of results that nobody has read yet may stay on the device, where the latest sweep is
  /// over a stack of `stack_bytes`. That much is kept, and the rest is spilled before victim() is asked.
  /// Without an answer, results are like any other images.
  virtual std::optional<std::int64_t> room_for_results(std::int64_t /*stack_bytes*/,
                                                       std::int64_t /*budget*/) const noexcept {
    return std::nullopt;
  }
};

/// "ring": in turn round the slots. "lru": the one unused for longest. "scan": the newest, so that repeated
/// sweeps over more than fits keep hitting the part that stays. Throws InvalidArgument for other names.
std::shared_ptr<EvictionPolicy> make_policy(std::string_view name);

/// Advice about an image or a stack. It never changes pixels, and the cache may ignore it.
enum class Hint {
  prefetch,       ///< read and upload it in the background, where that takes no spill
  keep_resident,  ///< evict it only if nothing else can go
  will_not_need,  ///< evict it first, unless it is used again
  normal,         ///< undoes the last two
};

}  // namespace imgcache
