#include <imgcache/device/stream.hpp>

#include "core/internals.hpp"
#include "device/queue.hpp"

namespace imgcache {

Stream::Stream(const Device& device) : queue_(detail::Internals::backend(device)->make_queue()) {}

CUstream_st* Stream::native() const { return queue_->native(); }

void Stream::synchronize() const { queue_->synchronize(); }

}  // namespace imgcache
