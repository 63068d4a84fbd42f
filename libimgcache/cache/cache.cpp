#include <fmt/core.h>

#include <array>
#include <imgcache/cache/cache.hpp>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "cache/store.hpp"

namespace imgcache {

namespace {

std::int64_t positive(std::int64_t limit, const char* what) {
  if (limit < 1) throw InvalidArgument(fmt::format("a cache needs at least one {}", what));
  return limit;
}

/// The end of a copy may end an image, whose deleter or owner may destroy the Cache: hence a handle of our
/// own.
std::shared_ptr<detail::Store> up_to_date(std::shared_ptr<detail::Store> store) {
  store->end_copies();
  return store;
}

constexpr const char* device_byte = "byte on the device";
constexpr const char* host_byte = "byte on the host";

}  // namespace

Cache::Cache(CacheOptions options) {
  positive(options.slots, "slot");
  positive(options.gpu_memory.value_or(1), device_byte);
  positive(options.host_memory.value_or(1), host_byte);
  if (options.threads < 0) throw InvalidArgument("the number of threads cannot be negative");
  if (options.trace_length < 0) throw InvalidArgument("the trace's length cannot be negative");
  store_ = detail::make_uninherited<detail::Store>(std::move(options));
}

Cache::~Cache() { store_->close(); }

const Device& Cache::device() const { return store_->device(); }

std::int64_t Cache::gpu_memory() const {
  return store_->observe([&] { return store_->ledger().limits.bytes; });
}

std::int64_t Cache::slots() const {
  return store_->observe([&] { return store_->ledger().limits.slots; });
}

std::int64_t Cache::host_memory() const { return store_->host_budget(); }

void Cache::set_gpu_memory(std::int64_t bytes) {
  store_->set_limits([&](detail::Limits& limits) { limits.bytes = positive(bytes, device_byte); });
}

void Cache::set_slots(std::int64_t slots) {
  store_->set_limits([&](detail::Limits& limits) { limits.slots = positive(slots, "slot"); });
}

void Cache::set_host_memory(std::int64_t bytes) {
  store_->set_limits([&](detail::Limits& limits) { limits.host_bytes = positive(bytes, host_byte); });
}

void Cache::flush() { store_->flush(); }

Counters Cache::counters() const {
  const auto store = up_to_date(store_);
  Counters counters = store->observe([&] { return store->ledger().counters; });
  counters.bytes_read = store->bytes_read();
  return counters;
}

std::string Cache::dump() const {
  const auto store = up_to_date(store_);
  return store->device().id() + ": " + store->observe([&] { return detail::dump(store->ledger()); });
}

std::vector<TraceEvent> Cache::trace() const {
  return store_->observe([&] { return store_->ledger().trace(); });
}

void Cache::forget_derived() { store_->forget_derived(); }

std::string to_string(const TraceEvent& event) {
  constexpr std::array names = {"hit",         "miss",  "upload", "download",
                                "device_copy", "evict", "spill",  "write_to_disk"};
  return fmt::format("{} #{}, {}", names.at(static_cast<int>(event.kind)), event.id,
                     format_bytes(event.bytes));
}

}  // namespace imgcache
