#include "evidence/lane.hpp"

#include <algorithm>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {
namespace {

/// The array behind a GPU's texture guard, in the form that a queue copies from.
class GuardedArray : public detail::Array {
 public:
  explicit GuardedArray(const detail::GuardData& fields) : Array(fields.shape), fields_(fields) {}
  unsigned long long texture(Filter /*filter*/) const override { return fields_.texture; }
  cudaArray* native() const override { return fields_.array; }

 private:
  const detail::GuardData& fields_;
};

void read_from_device(detail::Queue& queue, const AnyGuard& guard, std::span<float> to) {
  const detail::GuardData& fields = guard.fields();
  if (guard.place == Place::gpu) return queue.copy(to.data(), fields.data, std::ssize(std::as_bytes(to)));
  if (fields.array == nullptr) {  // without CUDA, a texture is the address of its pixels
    return queue.copy(to.data(), reinterpret_cast<const void*>(fields.texture),
                      std::ssize(std::as_bytes(to)));
  }
  const GuardedArray array(fields);
  queue.copy_box({.memory = to.data(), .extent = fields.shape}, {.array = &array, .extent = fields.shape},
                 fields.shape);
}

}  // namespace

Lane::Lane(Cache& cache, Priority priority, bool wrapped)
    : stream_(cache.device(), priority),
      context_(cache, wrapped ? Stream::wrap(cache.device(), stream_.native()) : stream_),
      page_lock_(cache.device(), pages_->floats) {}

Lane::~Lane() { EXPECT_NO_THROW(settle()); }

AnyGuard Lane::acquire(const Target& target, Place place, Access access) {
  AnyGuard guard = context_.acquire(Request<AnyGuard>{{target, place, access}});
  guard.place = place;
  return guard;
}

void Lane::write(const AnyGuard& guard, std::span<const float> pixels) {
  ASSERT_EQ(guard.size(), std::ssize(pixels));
  if (guard.place == Place::gpu) return write(guard.fields().data, pixels);
  std::ranges::copy(pixels, guard.fields().data);
}

void Lane::write(float* device_memory, std::span<const float> pixels) {
  const std::span<float> staged = stage(pixels.size());
  std::ranges::copy(pixels, staged.begin());
  queue_of(context_).copy(device_memory, staged.data(), std::ssize(std::as_bytes(staged)));
}

void Lane::expect(const AnyGuard& guard, std::span<const float> pixels) {
  const auto size = static_cast<std::size_t>(guard.size());
  if (guard.place == Place::cpu) return expect_pixels({guard.fields().data, size}, pixels);
  const std::span<float> found = stage(size);
  read_from_device(queue_of(context_), guard, found);
  due_.push_back({found, {pixels.begin(), pixels.end()}});
}

void Lane::settle() {
  context_.synchronize();
  for (const Comparison& comparison : due_) expect_pixels(comparison.found, comparison.wanted);
  due_.clear();
  staged_ = 0;
}

std::span<float> Lane::stage(std::size_t floats) {
  if (floats > pages_->floats.size()) throw std::length_error("too many pixels for a lane");
  if (staged_ + floats > pages_->floats.size()) settle();
  staged_ += floats;
  return std::span(pages_->floats).subspan(staged_ - floats, floats);
}

void expect_pixels(std::span<const float> found, std::span<const float> wanted) {
  const auto [at, other] = std::ranges::mismatch(found, wanted);
  ASSERT_EQ(found.size(), wanted.size());
  ASSERT_TRUE(at == found.end()) << "pixel " << at - found.begin() << " is " << *at << ", not " << *other;
}

}  // namespace imgcache::test
