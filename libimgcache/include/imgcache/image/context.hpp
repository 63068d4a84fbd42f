#pragma once

#include <array>
#include <imgcache/cache/cache.hpp>
#include <imgcache/device/stream.hpp>
#include <imgcache/image/requests.hpp>
#include <memory>
#include <span>
#include <tuple>
#include <utility>

// What throws leaves every image as it was, and holds no lock. Any call may throw DeviceError.

namespace imgcache {

namespace detail {
struct ContextState;
}  // namespace detail

/// One thread's way to a cache's device: a stream and FFT plans. Not for use by two threads at once.
class Context {
 public:
  explicit Context(Cache& cache);
  /// Works on a given stream. Throws InvalidArgument if that is of another device.
  Context(Cache& cache, const Stream& stream);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  const Device& device() const;
  const Stream& stream() const;
  /// Waits for the work enqueued so far. Reading results does not need this.
  void synchronize() const;

  /// Locks all that is asked for, or nothing, and makes the copies that this needs. Returns a guard, or a
  /// tuple of them for several requests.
  ///
  /// A thread that holds no guard waits for those of other threads. One that holds some gets Busy (an image
  /// has many readers or one writer) or CacheFull instead, so there is no deadlock.
  template <class... G>
  [[nodiscard]] auto acquire(Request<G>... requests) {
    std::array<detail::AnyRequest, sizeof...(G)> all{std::move(requests.details)...};
    std::array<detail::GuardData, sizeof...(G)> results;
    acquire_all(all, results);
    auto guards = std::apply([](auto&... each) { return std::tuple<G...>(G(std::move(each))...); }, results);
    if constexpr (sizeof...(G) == 1) {
      return std::get<0>(std::move(guards));
    } else {
      return guards;
    }
  }

 private:
  friend struct detail::Internals;
  void acquire_all(std::span<detail::AnyRequest> requests, std::span<detail::GuardData> results);
  std::unique_ptr<detail::ContextState> state_;
};

}  // namespace imgcache
