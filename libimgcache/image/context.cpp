#include <imgcache/core/error.hpp>
#include <imgcache/image/context.hpp>

#include "cache/store.hpp"
#include "image/context_state.hpp"
#include "image/guard_state.hpp"

namespace imgcache {

using detail::Internals;

namespace {

Stream own_stream(Cache& cache) {
  Internals::store(cache)->require_own();
  return Stream(cache.device());
}

}  // namespace

Context::Context(Cache& cache) : Context(cache, own_stream(cache)) {}

Context::Context(Cache& cache, const Stream& stream) {
  const auto& store = Internals::store(cache);
  store->require_own();
  const detail::Backend& streams_device = Internals::queue(stream)->backend();
  if (!streams_device.is_same_device(store->backend())) {
    throw InvalidArgument("a stream of one device (" + streams_device.info().id +
                          ") cannot serve the cache of another (" + cache.device().id() + ")");
  }
  // Another handle of the same GPU has another pool, and memory must come from the cache's.
  const Stream used = &streams_device == &store->backend() ? stream : Stream::wrap(cache.device(), stream);
  state_ = std::make_unique<detail::ContextState>(
      detail::ContextState{store, stream, used, {Internals::queue(used).get(), store->workers()}, nullptr});
}

Context::Context(Context&&) noexcept = default;

Context& Context::operator=(Context&& other) noexcept {
  Context former(std::move(other));
  state_.swap(former.state_);
  return *this;
}

Context::~Context() {
  if (state_ && state_->store->inherited()) detail::abandon(std::move(state_));
}

const Device& Context::device() const { return state_->store->device(); }
const Stream& Context::stream() const { return state_->stream; }

void Context::synchronize() const {
  state_->store->require_own();
  state_->stream.synchronize();
}

void Context::acquire_all(std::span<detail::AnyRequest> requests, std::span<detail::GuardData> results) {
  detail::acquire_all(*state_->store, state_->executor.queue, requests, results);
}

}  // namespace imgcache
