#include <fmt/core.h>

#include <array>
#include <imgcache/cache/cache.hpp>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "cache/store.hpp"

namespace imgcache {

Cache::Cache(CacheOptions options) {
  if (options.slots < 1) throw InvalidArgument("a cache needs at least one slot");
  if (options.bytes && *options.bytes < 1)
    throw InvalidArgument("a cache needs a budget of at least one byte");
  if (options.threads < 0) throw InvalidArgument("the number of threads cannot be negative");
  if (options.trace_length < 0) throw InvalidArgument("the trace's length cannot be negative");
  store_ = std::make_shared<detail::Store>(std::move(options));
}

Cache::~Cache() { store_->close(); }

const Device& Cache::device() const { return store_->device(); }

std::int64_t Cache::bytes() const { return store_->budget(); }

std::int64_t Cache::slots() const {
  return store_->observe([&] { return store_->ledger().slot_limit(); });
}

Counters Cache::counters() const {
  return store_->observe([&] { return store_->ledger().counters; });
}

std::string Cache::dump() const {
  return device().id() + ": " + store_->observe([&] { return store_->ledger().dump(); });
}

std::vector<TraceEvent> Cache::trace() const {
  return store_->observe([&] { return store_->ledger().trace(); });
}

void Cache::forget_derived() { store_->forget_derived(); }

std::string to_string(const TraceEvent& event) {
  constexpr std::array names = {"hit", "miss", "upload", "download", "device_copy", "evict", "spill"};
  return fmt::format("{} #{}, {}", names.at(static_cast<int>(event.kind)), event.id,
                     format_bytes(event.bytes));
}

}  // namespace imgcache
