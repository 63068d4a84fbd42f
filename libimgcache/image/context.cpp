#include <imgcache/image/context.hpp>

#include "image/context_state.hpp"
#include "image/grant.hpp"

namespace imgcache {

using detail::Internals;

Context::Context(Cache& cache) {
  const auto& store = Internals::store(cache);
  const Stream stream(cache.device());
  state_ = std::make_unique<detail::ContextState>(
      detail::ContextState{store, stream, {Internals::queue(stream).get(), store->workers()}, nullptr});
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

const Device& Context::device() const { return state_->store->device(); }
const Stream& Context::stream() const { return state_->stream; }
void Context::synchronize() const { state_->stream.synchronize(); }

void Context::grant(std::span<detail::Wish> wishes, std::span<detail::Grant> grants) {
  detail::grant(*state_->store, state_->executor.queue, wishes, grants);
}

}  // namespace imgcache
