#include "image/step.hpp"

namespace imgcache::detail {

Step::Step(Context& context, Place place)
    : context_(state_of(context)), place_(place), executor_(context_.executor) {
  if (place == Place::cpu) executor_.queue = nullptr;
}

void Step::begin() {
  leases_ = context_.store->acquire({claims_.claims(), executor_.queue, scratch_bytes_ + work_bytes_});
}

void Step::copy_and_wait(void* to, const void* from, std::int64_t bytes) const {
  executor_.queue->copy(to, from, bytes);
  executor_.queue->synchronize();
}

}  // namespace imgcache::detail
