#include "image/step.hpp"

#include <imgcache/core/error.hpp>

#include "cache/store.hpp"
#include "cache/widen.hpp"
#include "image/request_set.hpp"

namespace imgcache::detail {

struct Step::Locks {
  struct Operand {
    Piece piece;
    Place place;
    Access access;
    bool as_encoded;
    std::size_t request = 0;
    std::optional<std::int64_t> widened_at{};  ///< in the scratch, or in `on_host`
    std::byte* memory = nullptr;
  };

  const EntryGuard& guard(std::size_t operand) const { return guards[operands[operand].request]; }

  boost::container::small_vector<Operand, 4> operands;  ///< they own the entries, and so outlive the guards
  EntryGuards guards;
  std::optional<HostMemory> on_host;
};

Step::Step(Context& context, Place place)
    : context_(state_of(context)),
      place_(place),
      executor_(context_.executor),
      locks_(std::make_unique<Locks>()) {
  if (place == Place::cpu) executor_.queue = nullptr;
}

Step::~Step() { EntryGuard::end_all({locks_->guards.data(), locks_->guards.size()}); }

std::size_t Step::add(const Piece& piece, Place place, Access access, bool as_encoded) {
  locks_->operands.push_back({piece, place, access, as_encoded});
  return locks_->operands.size() - 1;
}

void Step::acquire() {
  RequestSet set;
  std::int64_t bytes = scratch_bytes_ + work_bytes_;
  for (Locks::Operand& operand : locks_->operands) {
    const Piece piece{unowned(*operand.piece.entry), operand.piece.first, operand.piece.count};
    operand.request = set.add(piece, operand.place, operand.access, operand.as_encoded);
    const bool widened =
        operand.access == Access::read && !operand.as_encoded && operand.piece.entry->is_narrow();
    operand.widened_at = widened ? std::optional(bytes) : std::nullopt;
    if (widened) bytes += aligned(bytes_of<float>(operand.piece.size()));
  }
  if (place_ == Place::cpu && bytes > 0) locks_->on_host.emplace(bytes);
  locks_->guards = context_.store->acquire({.requests = set.requests(),
                                            .queue = executor_.queue,
                                            .scratch_bytes = place_ == Place::cpu ? 0 : bytes,
                                            .scoped = true});
}

void Step::begin() {
  try {
    acquire();
  } catch (const CacheFull&) {
    bool changed = false;
    for (Locks::Operand& operand : locks_->operands) {
      if (!operand.widened_at || place_ == Place::cpu) continue;
      operand.piece = widened_if_large(operand.piece);
      changed = changed || !operand.piece.entry->is_narrow();
    }
    if (!changed) throw;
    acquire();
  }
  for (Locks::Operand& operand : locks_->operands) {
    if (operand.place == Place::texture) continue;
    const Piece& piece = operand.piece;
    operand.memory = piece.in(locks_->guards[operand.request]);
    if (!operand.widened_at || !piece.entry->is_narrow()) continue;
    std::byte* const floats =
        (locks_->on_host ? locks_->on_host->raw() : locks_->guards.back().raw()) + *operand.widened_at;
    widen_images(executor_, piece.encoding(), operand.memory, piece.entry->stride(), piece.count,
                 reinterpret_cast<float*>(floats));
    operand.memory = floats;
  }
}

void* Step::address(std::size_t operand, std::int64_t offset) const {
  if (operand != in_scratch) return locks_->operands[operand].memory;
  return locks_->guards.back().raw() + (offset == after_scratch ? scratch_bytes_ : offset);
}

const Array& Step::array(std::size_t operand) const { return locks_->guard(operand).array(); }

void Step::launch_early(const std::function<void(bool)>& launch) const {
  Queue& queue = *executor_.queue;
  const auto is_settled = [&](const Locks::Operand& operand) {
    const Entry& entry = *operand.piece.entry;
    return operand.access == Access::overwrite ||
           (operand.place == Place::gpu && !entry.home && !operand.widened_at &&
            queue.has_settled(entry.copies.gpu->fences.writer()));
  };
  if (scratch_bytes_ == 0 && std::ranges::all_of(locks_->operands, is_settled)) return launch(true);
  const Fence before = queue.fence();
  launch(false);
  queue.settle(before);
}

bool Step::recall(const Ref<const float>& operand, const std::string& key, float* to) const {
  return context_.store->recall(locks_->guard(operand.operand_), key, to);
}

void Step::remember(const Ref<const float>& operand, const std::string& key, const float* result,
                    std::int64_t size) const {
  context_.store->remember(locks_->guard(operand.operand_), key, result, bytes_of<float>(size));
}

void Step::copy_and_wait(void* to, const void* from, std::int64_t bytes) const {
  executor_.queue->copy(to, from, bytes);
  executor_.queue->synchronize();
}

void Step::download_during(void* to, const void* from, std::int64_t bytes,
                           const std::function<void()>& enqueue) const {
  Queue& other = context_.store->queue();
  other.wait(executor_.queue->fence());
  enqueue();
  other.copy(to, from, bytes);
  other.synchronize();
}

}  // namespace imgcache::detail
