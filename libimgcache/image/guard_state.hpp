#pragma once

#include <imgcache/image/requests.hpp>
#include <span>

#include "cache/store.hpp"

namespace imgcache::detail {

/// Gets what the guards for users' requests are made from, all or nothing. A null queue is the store's own.
void acquire_all(Store& store, Queue* queue, std::span<AnyRequest> requests, std::span<GuardData> results);

}  // namespace imgcache::detail
