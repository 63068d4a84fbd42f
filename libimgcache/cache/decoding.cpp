#include "cache/decoding.hpp"

#include <algorithm>
#include <utility>

#include "cache/decoders.hpp"

namespace imgcache::detail {

std::unique_ptr<Decoding> Decoding::plan(DeviceKind device, const Source& source, std::int64_t first,
                                         std::int64_t count) {
  const auto images = device != DeviceKind::cpu ? source.compressed(first, count) : nullptr;
  if (!images) return nullptr;
  return std::visit([&](auto& stored) { return decoding_of(std::move(stored), device); }, images->stored);
}

CheckedDecoding::CheckedDecoding(GatheredBytes stored)
    : stored_(std::move(stored)), tables_(aligned(sizeof(int))) {}

std::int64_t CheckedDecoding::add_table(std::span<const std::byte> table) {
  const std::int64_t offset = std::ssize(tables_);
  tables_.resize(offset + aligned(std::ssize(table)));
  std::ranges::copy(table, tables_.begin() + offset);
  return offset;
}

std::int64_t CheckedDecoding::add_room(std::int64_t bytes) {
  return std::exchange(work_bytes_, work_bytes_ + aligned(bytes));
}

std::int64_t CheckedDecoding::items() const {
  constexpr std::int64_t read_ahead = 16;
  return std::ssize(tables_) + aligned(stored_.size() + read_ahead);
}

void CheckedDecoding::fill(std::byte* to, std::int64_t first, std::int64_t count) const {
  const std::int64_t of_tables = std::clamp<std::int64_t>(std::ssize(tables_) - first, 0, count);
  if (of_tables > 0) std::copy_n(tables_.begin() + first, of_tables, to);
  if (of_tables < count) stored_.read(first + of_tables - std::ssize(tables_), {to + of_tables, to + count});
}

bool CheckedDecoding::run(const Executor& executor, std::byte* scratch, std::byte* to,
                          std::int64_t bytes) const {
  Queue& queue = *executor.queue;
  launch_kernels(executor,
                 {reinterpret_cast<int*>(scratch), scratch, scratch + tables_.size(), scratch + items()}, to,
                 bytes);
  queue.declare_use(scratch, true);
  queue.declare_use(to, true);
  // A copy to pageable memory would wait inside the driver, where it can hold up other threads' calls.
  queue.synchronize();
  int failed = 0;
  queue.copy(&failed, scratch, sizeof(failed));
  queue.synchronize();
  return failed == 0;
}

}  // namespace imgcache::detail
