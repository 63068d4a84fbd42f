#include "io/pixel_checksum.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/interruption.hpp>

#include "core/portable.hpp"

namespace imgcache::detail {

PixelChecksum::PixelChecksum(std::shared_ptr<const Reader> reader, PixelType type, std::int64_t first,
                             std::int64_t last)
    : reader_(std::move(reader)),
      type_(type),
      first_(first * reader_->info().shape.size()),
      last_(last * reader_->info().shape.size()) {}

std::pair<std::int64_t, std::int64_t> PixelChecksum::gap_from(std::int64_t first) const {
  auto next = seen_.upper_bound(first);
  for (; next != seen_.end() && next->second <= first; ++next) first = next->first;
  return {first, next != seen_.end() ? next->second : last_};
}

void PixelChecksum::add(std::int64_t first_pixel, const void* pixels, std::int64_t count) {
  const std::int64_t bytes = size_of(type_);
  const std::int64_t end = std::min(first_pixel + count, last_);
  std::unique_lock lock(mutex_);
  for (std::int64_t from = std::max(first_pixel, first_); from < end;) {
    const auto [first, gap_end] = gap_from(from);
    const std::int64_t last = std::min(gap_end, end);
    if (first >= last) return;
    lock.unlock();
    const auto* start = static_cast<const std::byte*>(pixels) + (first - first_pixel) * bytes;
    // The CRC of the whole is the sum of those of its parts, each moved past the bytes that follow it.
    const uLong part =
        crc32_combine(libdeflate_crc32(0, start, (last - first) * bytes), 0, (last_ - last) * bytes);
    lock.lock();
    if (const auto [now, now_end] = gap_from(first); now != first || now_end < last) continue;
    sum_ ^= static_cast<std::uint32_t>(part);
    const auto before = seen_.extract(first);
    seen_[last] = before ? before.mapped() : first;
    from = last;
  }
}

std::uint32_t PixelChecksum::value(Workers& workers) {
  while (true) {
    std::unique_lock lock(mutex_);
    const auto [first, last] = gap_from(first_);
    if (first >= last) return sum_;
    lock.unlock();
    Interruption::check();
    read(first, last, workers);
  }
}

/// As much as takes a moment.
void PixelChecksum::read(std::int64_t first_pixel, std::int64_t last_pixel, Workers& workers) {
  const std::int64_t size = reader_->info().shape.size();
  const std::int64_t together = reader_->images_stored_together();
  const std::int64_t step = together * std::max<std::int64_t>(128_KiB / (size * together), 1);
  const std::int64_t first = first_pixel / size / step;
  const std::int64_t most = std::max<std::int64_t>(64_MiB / (step * size), 1);
  const std::int64_t steps = std::min(divide_up(last_pixel, step * size) - first, most);
  workers.parallel_for(steps, 1, [&](std::int64_t begin, std::int64_t end) {
    const auto pixels = std::make_unique_for_overwrite<std::byte[]>(step * size * size_of(type_));
    for (std::int64_t position = (first + begin) * step; position < (first + end) * step; position += step) {
      const std::int64_t count = std::min(step, reader_->info().count - position);
      reader_->read(position, count, {pixels.get(), type_});
      add(position * size, pixels.get(), count * size);
    }
  });
}

}  // namespace imgcache::detail
