#include "image/step.hpp"

#include "cache/store.hpp"
#include "image/request_set.hpp"

namespace imgcache::detail {

struct Step::Locks {
  RequestSet set;
  EntryGuards guards;
};

Step::Step(Context& context, Place place)
    : context_(state_of(context)),
      place_(place),
      executor_(context_.executor),
      locks_(std::make_unique<Locks>()) {
  if (place == Place::cpu) executor_.queue = nullptr;
}

Step::~Step() = default;

std::size_t Step::add_request(const Piece& piece, Place place, Access access) {
  return locks_->set.add(piece, place, access);
}

void Step::begin() {
  locks_->guards =
      context_.store->acquire({locks_->set.requests(), executor_.queue, scratch_bytes_ + work_bytes_});
}

void* Step::address(std::size_t request, std::int64_t offset) const {
  const EntryGuard& guard = request == in_scratch ? locks_->guards.back() : locks_->guards[request];
  return reinterpret_cast<char*>(guard.data()) + (offset == after_scratch ? scratch_bytes_ : offset);
}

const Array& Step::array(std::size_t request) const { return locks_->guards[request].array(); }

bool Step::recall(const Ref<const float>& operand, const std::string& key, float* to) const {
  return context_.store->recall(locks_->guards[operand.request_], key, to);
}

void Step::remember(const Ref<const float>& operand, const std::string& key, const float* result,
                    std::int64_t size) const {
  context_.store->remember(locks_->guards[operand.request_], key, result, bytes_of<float>(size));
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
