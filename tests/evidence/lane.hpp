#pragma once

#include <array>
#include <imgcache/device/page_lock.hpp>
#include <imgcache/image/context.hpp>
#include <memory>
#include <span>
#include <vector>

namespace imgcache::test {

using detail::Access;
using detail::Place;
using Pixels = std::vector<float>;
using Target = std::variant<Image, Stack>;

/// A guard whose place and access are chosen at run time.
class AnyGuard : public Guard {
 public:
  using Guard::fields;
  using Guard::Guard;

  Place place = Place::cpu;
};

/// A context that reads and writes through guards as kernels would: in its stream's order, without waiting.
/// So a fence that the cache forgets shows as wrong pixels.
class Lane {
 public:
  /// A wrapped lane gives the cache its stream as a user's own.
  explicit Lane(Cache& cache, Priority priority = Priority::normal, bool wrapped = false);
  ~Lane();

  Context& context() { return context_; }
  AnyGuard acquire(const Target& target, Place place, Access access);

  void write(const AnyGuard& guard, std::span<const float> pixels);
  void write(float* device_memory, std::span<const float> pixels);
  /// On the device, the comparison is left for settle().
  void expect(const AnyGuard& guard, std::span<const float> pixels);
  /// Waits for the stream, and makes the comparisons that are due.
  void settle();

 private:
  struct alignas(4096) Pages {
    std::array<float, 32768> floats;
  };
  struct Comparison {
    std::span<const float> found;
    Pixels wanted;
  };

  /// Page-locked memory that lasts until settle().
  std::span<float> stage(std::size_t floats);

  Stream stream_;
  Context context_;
  std::unique_ptr<Pages> pages_ = std::make_unique<Pages>();
  PageLock page_lock_;
  std::size_t staged_ = 0;
  std::vector<Comparison> due_;
};

/// Fails the test, naming the first pixel that differs.
void expect_pixels(std::span<const float> found, std::span<const float> wanted);

}  // namespace imgcache::test
