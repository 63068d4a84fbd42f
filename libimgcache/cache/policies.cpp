#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/intrusive/list.hpp>
#include <deque>
#include <imgcache/cache/policy.hpp>
#include <imgcache/core/error.hpp>
#include <vector>

namespace imgcache {
namespace {

using Slot = std::int64_t;

/// Slots in an order, any of which can be moved or removed in constant time.
class Order {
 public:
  void put_last(Slot slot) { order_.push_back(take(slot)); }
  void put_first(Slot slot) { order_.push_front(take(slot)); }
  void remove(Slot slot) { take(slot); }
  std::int64_t size() const { return static_cast<std::int64_t>(order_.size()); }

  std::optional<Slot> first(const EvictionPolicy::Evictable& accept) const {
    const auto found =
        std::find_if(order_.begin(), order_.end(), [&](const Node& node) { return accept(node.slot); });
    return found == order_.end() ? std::nullopt : std::optional(found->slot);
  }

 private:
  struct Node : boost::intrusive::list_base_hook<> {
    Slot slot = 0;
  };

  Node& take(Slot slot) {
    if (slot >= std::ssize(nodes_)) nodes_.resize(slot + 1);
    Node& node = nodes_[slot];
    node.slot = slot;
    if (node.is_linked()) order_.erase(order_.iterator_to(node));
    return node;
  }

  std::deque<Node> nodes_;
  boost::intrusive::list<Node> order_;
};

class Ring : public EvictionPolicy {
 public:
  void admitted(Slot slot, std::uint64_t /*id*/) noexcept override { length_ = std::max(length_, slot + 1); }
  void used(Slot /*slot*/) noexcept override {}
  void removed(Slot /*slot*/) noexcept override {}

  std::optional<Slot> victim(const Evictable& evictable) override {
    for (Slot tried = 0; tried < length_; ++tried) {
      hand_ %= length_;
      if (const Slot slot = hand_++; evictable(slot)) return slot;
    }
    return std::nullopt;
  }

 private:
  Slot length_ = 0;
  Slot hand_ = 0;
};

class LeastRecentlyUsed : public EvictionPolicy {
 public:
  void admitted(Slot slot, std::uint64_t /*id*/) noexcept override { by_use_.put_last(slot); }
  void used(Slot slot) noexcept override { by_use_.put_last(slot); }
  void removed(Slot slot) noexcept override { by_use_.remove(slot); }
  std::optional<Slot> victim(const Evictable& evictable) override { return by_use_.first(evictable); }

 private:
  Order by_use_;
};

/// Evicts the newest, so a sweep passes through a few slots and the rest keep hitting. Two exceptions keep
/// that from hurting: what has long been unused goes first, and what is needed again at once goes last.
class ScanResistant : public EvictionPolicy {
 public:
  void admitted(Slot slot, std::uint64_t id) noexcept override {
    if (slot >= std::ssize(slot_uses_)) slot_uses_.resize(slot + 1);
    slot_uses_[slot].id = id;
    if (is_needed_again_at_once(id)) {
      newest_first_.put_last(slot);
    } else {
      newest_first_.put_first(slot);
    }
    used(slot);
  }

  void used(Slot slot) noexcept override {
    ++uses_;
    slot_uses_[slot].used_at = evictions_;
    by_use_.put_last(slot);
  }

  void removed(Slot slot) noexcept override {
    by_use_.remove(slot);
    newest_first_.remove(slot);
  }

  std::optional<Slot> victim(const Evictable& evictable) override {
    std::optional<Slot> slot = by_use_.first(evictable);
    if (!slot) return slot;
    // A sweep of up to five times the cache returns to each slot before this.
    const std::int64_t patience = 4 * by_use_.size() + 16;
    if (evictions_ - slot_uses_[*slot].used_at <= patience) slot = newest_first_.first(evictable);
    just_evicted_[evictions_ % just_evicted_.size()] = {slot_uses_[*slot].id, evictions_, uses_};
    ++evictions_;
    return slot;
  }

  /// When a stack overflows the cache, so would its results. A batch's worth stays, as it is about to be
  /// read; the rest make way, so that the next sweep still finds its input.
  std::optional<std::int64_t> room_for_results(std::int64_t stack_bytes,
                                               std::int64_t budget) const noexcept override {
    constexpr std::int64_t results_per_budget = 48;
    return stack_bytes > budget ? std::optional(budget / results_per_budget) : std::nullopt;
  }

 private:
  struct SlotUse {
    std::uint64_t id = 0;
    std::int64_t used_at = 0;
  };

  struct Eviction {
    std::uint64_t id = 0;
    std::int64_t number = 0;
    std::int64_t uses = 0;
  };

  /// One request may evict several entries, and the next want the first of them back.
  bool is_needed_again_at_once(std::uint64_t id) const {
    return std::any_of(just_evicted_.begin(), just_evicted_.end(), [&](const Eviction& eviction) {
      return eviction.id == id &&
             (evictions_ - eviction.number <= 2 || uses_ - eviction.uses <= by_use_.size() / 4);
    });
  }

  std::vector<SlotUse> slot_uses_;
  Order by_use_;
  Order newest_first_;
  std::array<Eviction, 16> just_evicted_{};
  std::int64_t uses_ = 0;
  std::int64_t evictions_ = 0;
};

}  // namespace

std::shared_ptr<EvictionPolicy> make_policy(std::string_view name) {
  if (name == "ring") return std::make_shared<Ring>();
  if (name == "lru") return std::make_shared<LeastRecentlyUsed>();
  if (name == "scan") return std::make_shared<ScanResistant>();
  throw InvalidArgument(fmt::format("'{}' is not a policy: use ring, lru or scan", name));
}

}  // namespace imgcache
