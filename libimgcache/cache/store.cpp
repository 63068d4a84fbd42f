#include "cache/store.hpp"

#include <fmt/core.h>

#include <exception>
#include <imgcache/core/error.hpp>
#include <utility>

#include "cache/acquisition.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {
namespace {

std::int64_t default_budget(Backend& backend) {
  return backend.info().kind == DeviceKind::cuda ? backend.free_bytes() / 5 * 4
                                                 : backend.info().memory_bytes / 2;
}

}  // namespace

Entry::Entry(std::shared_ptr<Store> owner, Shape image_shape, Domain image_domain, std::int64_t images,
             std::shared_ptr<const Source> origin, std::int64_t first_in_origin)
    : store(std::move(owner)),
      id(store->new_id()),
      shape(image_shape),
      domain(image_domain),
      count(images),
      bytes(bytes_of<float>(stride() * images)),
      source(std::move(origin)),
      source_first(first_in_origin) {}

Entry::~Entry() { store->retire(*this); }

Lease& Lease::operator=(Lease&& other) noexcept {
  end();
  store_ = std::move(other.store_);
  terms_ = std::move(other.terms_);
  data_ = other.data_;
  return *this;
}

bool Lease::failing() const { return !terms_.used || std::uncaught_exceptions() > terms_.exceptions; }

void Lease::end() noexcept {
  if (!store_) return;
  store_->release(*this);
  terms_ = {};
  store_.reset();
}

Store::Store(CacheOptions options)
    : device_(options.device ? *options.device : best_device()),
      queue_(Internals::backend(device_)->make_queue()),
      workers_(std::make_shared<Workers>(options.threads)),
      transfers_(backend(), workers_),
      budget_(options.bytes ? *options.bytes : default_budget(backend())),
      ledger_(budget_, options.slots, options.trace_length) {
  if (options.on_spill) on_spill_ = std::make_shared<decltype(options.on_spill)>(std::move(options.on_spill));
}

Leases Store::acquire(const Demand& demand) { return Acquisition(*this, demand).run(); }

Lease Store::acquire(Claim claim, Queue* queue, Manner manner) {
  return std::move(acquire({.claims = {&claim, 1}, .queue = queue, .manner = manner}).front());
}

void Store::release(Lease& lease) noexcept {
  Lease::Terms& terms = lease.terms_;
  Entry* const entry = terms.claim.entry.get();
  const Place place = terms.claim.place;
  const bool writes = terms.claim.writes();

  Fence fence;
  if (terms.queue) {
    if (entry != nullptr && terms.used) {
      terms.queue->declare_use(place == Place::texture ? entry->copies.texture->address() : lease.data(),
                               writes);
    }
    fence = terms.queue->fence();
  }
  std::int64_t scratch_bytes = 0;
  if (terms.scratch) {
    scratch_bytes = terms.scratch->bytes();
    terms.scratch->fences.note(fence, true);
    terms.scratch.reset();
  }

  Trash trash;
  const std::lock_guard lock(mutex_);
  ledger_.reserve(-scratch_bytes);
  if (entry != nullptr) {
    // A lease that its holder never got may not have been ordered after the earlier fences, so it keeps them.
    if (terms.queue) {
      Fences& fences = place == Place::texture ? entry->copies.texture->fences : entry->copies.gpu->fences;
      fences.note(std::move(fence), writes && terms.used);
    }
    if (writes) {
      const bool untouched = !terms.used || !terms.before.has(place);
      if (lease.failing() && untouched && terms.claim.access == Access::overwrite)
        entry->current = terms.before;
      entry->writer = false;
      ledger_.settle(*entry, trash);
    } else {
      --entry->readers;
      if (!terms.holder) --entry->brief_readers;
    }
  }
  if (terms.holder) --*terms.holder;
  --(terms.holder ? held_ : passing_);
  changed_.notify_all();
}

void Store::read_out(const Lease& lease, std::int64_t first, std::int64_t count,
                     const Transfers::Sink& sink) {
  const Entry& entry = lease.entry();
  if (lease.place() == Place::cpu) return sink(lease.data() + first * entry.stride(), 0, count);
  if (lease.place() == Place::stored) {
    return transfers_.load(entry.source.get(), entry.source_first + first, count, entry.stride(), sink);
  }
  transfers_.download(*entry.copies.gpu, first, count, entry.stride(), sink);
  const std::lock_guard lock(mutex_);
  ledger_.record(TraceEvent::Kind::download, entry.id, bytes_of<float>(count * entry.stride()));
}

void Store::begin_transit(Entry& entry) {
  entry.in_transit = true;
  ++passing_;
}

void Store::end_transit(Entry& entry) {
  entry.in_transit = false;
  --passing_;
  changed_.notify_all();
}

void Store::displace(Lock& lock, Entry& entry, Trash& trash, std::vector<Spill>& spills) {
  if (entry.current.dirty()) {
    begin_transit(entry);
    lock.unlock();
    std::unique_ptr<HostMemory> host;
    std::exception_ptr failure;
    try {
      host = std::make_unique<HostMemory>(entry.bytes);
      transfers_.download(*host, *entry.copies.gpu);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    end_transit(entry);
    if (failure) std::rethrow_exception(failure);
    entry.copies.host = std::move(host);
    entry.current = entry.current.with(Place::cpu);
    ledger_.record(TraceEvent::Kind::download, entry.id, entry.bytes);
    ledger_.record(TraceEvent::Kind::spill, entry.id, entry.bytes);
    spills.push_back({entry.id, entry.bytes});
  }
  ledger_.record(TraceEvent::Kind::evict, entry.id, entry.charged);
  entry.current = entry.current.off_device();
  ledger_.settle(entry, trash);
  changed_.notify_all();
}

void Store::announce(const std::vector<Spill>& spills) {
  for (const Spill& spill : spills) {
    if (const auto callback = observe([&] { return on_spill_; })) (*callback)(spill);
  }
}

void Store::evict(Entry& entry) {
  const auto keep_alive = shared_from_this();  // the callback may drop every other owner
  std::vector<Spill> spills;
  {
    Trash trash;
    Lock lock(mutex_);
    entry.prefetch_wanted = false;
    changed_.wait(lock, [&] { return !entry.in_transit && entry.brief_readers == 0; });
    if (entry.slot < 0) return;
    if (entry.locked()) throw Busy(fmt::format("image #{} is locked, so it cannot be evicted", entry.id));
    displace(lock, entry, trash, spills);
  }
  announce(spills);
}

void Store::prefetch(const std::shared_ptr<Entry>& entry) {
  {
    const std::lock_guard lock(mutex_);
    // In a cache this tight, what comes next would push out what is needed now.
    constexpr std::int64_t room = 8;
    if (ledger_.slot_limit() < room || entry->bytes * room > ledger_.budget()) return;
    if (entry->current.on_device() || entry->zeros() || std::exchange(entry->prefetch_wanted, true)) return;
  }
  prefetcher_.add(entry);
}

bool Store::recall(const Lease& source, const std::string& key, float* to) {
  Queue& queue = *source.terms_.queue;
  const std::lock_guard lock(mutex_);
  const auto found = source.entry().derived.find(key);
  if (found == source.entry().derived.end()) return false;
  DeviceMemory& memory = *found->second.memory;
  memory.fences.order(queue, false);
  queue.copy(to, memory.data(), memory.bytes());
  memory.fences.note(queue.fence(), false);
  ++ledger_.counters.derived_hits;
  return true;
}

void Store::remember(const Lease& source, const std::string& key, const float* from, std::int64_t bytes) {
  Queue& queue = *source.terms_.queue;
  Trash trash;
  const std::lock_guard lock(mutex_);
  if (source.entry().derived.contains(key)) return;
  while (!ledger_.has_bytes(bytes) && ledger_.forget_oldest(trash)) {
  }
  if (!ledger_.has_bytes(bytes)) return;
  trash.free_on(&queue);  // only the cache's own device memory, which is freed without waiting
  std::unique_ptr<DeviceMemory> memory;
  try {
    memory = std::make_unique<DeviceMemory>(queue, bytes, queue_);
  } catch (const OutOfMemory&) {
    return;
  }
  queue.copy(memory->data(), from, bytes);
  memory->fences.note(queue.fence(), true);
  ledger_.remember(source.entry(), key, std::move(memory));
}

void Store::forget_derived() {
  Trash trash;
  const std::lock_guard lock(mutex_);
  while (ledger_.forget_oldest(trash)) {
  }
  changed_.notify_all();
}

void Store::retire(Entry& entry) noexcept {
  Trash trash;
  Lock lock(mutex_);
  changed_.wait(lock, [&] { return !entry.in_transit; });
  entry.current = {};
  ledger_.settle(entry, trash);
  changed_.notify_all();
}

void Store::close() {
  prefetcher_.stop();
  // Destroyed outside the mutex, as it may own images.
  const auto callback = observe([&] { return std::exchange(on_spill_, nullptr); });
}

}  // namespace imgcache::detail
