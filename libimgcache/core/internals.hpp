#pragma once

#include <utility>

namespace imgcache::detail {

/// The library's own way to the private parts of its public handles.
struct Internals {
  static auto& backend(auto& device) { return device.backend_; }
  static auto& queue(auto& stream) { return stream.queue_; }
  static auto& store(auto& cache) { return cache.store_; }
  static auto& state(auto& handle) { return handle.state_; }
  static auto first(const auto& stack) { return stack.first_; }

  template <class Handle, class... Parts>
  static Handle make(Parts&&... parts) {
    return Handle(std::forward<Parts>(parts)...);
  }
};

}  // namespace imgcache::detail
