#pragma once

#include <imgcache/image/requests.hpp>
#include <span>

#include "cache/store.hpp"

namespace imgcache::detail {

/// Turns users' wishes into the makings of guards, all or nothing. A null queue is the store's own.
void grant(Store& store, Queue* queue, std::span<Wish> wishes, std::span<Grant> grants);

}  // namespace imgcache::detail
