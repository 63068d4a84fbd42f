#pragma once

#include <imgcache/device/stream.hpp>
#include <memory>

#include "device/queue.hpp"

namespace imgcache::detail {

struct EventState {
  std::shared_ptr<Backend> backend;
  std::shared_ptr<Marker> marker;
};

/// `marker` is a timed one.
Event make_event(Backend& backend, std::shared_ptr<Marker> marker);

void order_after(Queue& queue, const Event& event);

}  // namespace imgcache::detail
