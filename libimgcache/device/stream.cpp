#include <imgcache/core/error.hpp>
#include <imgcache/device/stream.hpp>

#include "core/internals.hpp"
#include "device/event_state.hpp"

namespace imgcache {

using detail::Internals;

Event detail::make_event(Backend& backend, std::shared_ptr<Marker> marker) {
  return Internals::make<Event>(
      std::make_shared<EventState>(EventState{backend.shared_from_this(), std::move(marker)}));
}

void detail::order_after(Queue& queue, const Event& event) {
  const EventState& state = *Internals::state(event);
  const auto is_cuda = [](const Backend& backend) { return backend.info().kind == DeviceKind::cuda; };
  if (state.backend.get() == &queue.backend() || (is_cuda(*state.backend) && is_cuda(queue.backend()))) {
    queue.wait(state.marker);
  } else {
    state.marker->synchronize();
  }
}

bool Event::done() const { return state_->marker->reached(); }

void Event::synchronize() const { state_->marker->synchronize(); }

double Event::seconds_since(const Event& earlier) const {
  if (!state_->backend->is_same_device(*earlier.state_->backend)) {
    throw InvalidArgument("there is no time between events of different devices");
  }
  earlier.synchronize();
  synchronize();
  if (const auto seconds = state_->marker->seconds_since(*earlier.state_->marker)) return *seconds;
  throw DeviceError("the device did not time its events");
}

CUevent_st* Event::native() const { return state_->marker->native(); }

Stream::Stream(const Device& device, Priority priority)
    : queue_(Internals::backend(device)->make_queue(priority)) {}

Stream Stream::wrap(const Device& device, CUstream_st* native) {
  if (native != nullptr && device.kind() != DeviceKind::cuda) {
    throw InvalidArgument("a CUDA stream cannot run on the device " + device.id());
  }
  auto queue = Internals::backend(device)->wrap_queue(native);
  queue->set_borrowed();
  return Stream(std::move(queue));
}

CUstream_st* Stream::native() const { return queue_->native(); }

Event Stream::record() const { return detail::make_event(queue_->backend(), queue_->record(true)); }

void Stream::wait(const Event& event) const { detail::order_after(*queue_, event); }

void Stream::synchronize() const { queue_->synchronize(); }

}  // namespace imgcache
