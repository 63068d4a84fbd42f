#include "cache/store.hpp"

#include <algorithm>
#include <cstdio>
#include <imgcache/core/error.hpp>
#include <imgcache/core/printable.hpp>
#include <utility>

#include "cache/acquisition.hpp"
#include "cache/default_budgets.hpp"
#include "core/internals.hpp"
#include "core/portable.hpp"

namespace imgcache::detail {
namespace {

Limits limits_of(const CacheOptions& options, Backend& backend) {
  const std::int64_t bytes = options.gpu_memory ? *options.gpu_memory : default_device_budget(backend);
  return {bytes, bytes, options.slots, options.host_memory.value_or(default_host_budget(backend))};
}

void log_to_standard_error(const std::string& line) {
  std::fprintf(stderr, "imgcache: %s\n", printable(line).c_str());
}

}  // namespace

Entry::Entry(std::shared_ptr<Store> its_store, Shape image_shape, Domain image_domain, std::int64_t images,
             std::shared_ptr<const Source> origin, std::int64_t first_in_origin)
    : store(std::move(its_store)),
      id(store->new_id()),
      shape(image_shape),
      domain(image_domain),
      count(images),
      bytes(bytes_of<float>(stride() * images)),
      source(std::move(origin)),
      source_first(first_in_origin) {
  store->require_own();
}

Entry::~Entry() { store->retire(*this); }

Store::Store(CacheOptions options)
    : device_(options.device ? *options.device : best_device()),
      queue_(Internals::backend(device_)->make_queue()),
      workers_(std::make_shared<Workers>(options.threads)),
      transfers_(backend(), workers_, costs_),
      spill_file_(std::make_shared<SpillFile>(options.spill_dir)),
      ledger_(limits_of(options, backend()), std::move(options.policy), options.trace_length),
      budget_(ledger_.limits.bytes),
      host_budget_(ledger_.limits.host_bytes),
      callbacks_(std::make_shared<Callbacks>(Callbacks{
          std::move(options.on_spill), options.log ? std::move(options.log) : log_to_standard_error})) {}

Leases Store::acquire(const Demand& demand) {
  Leases leases;
  announcing([&](Aftermath& aftermath) { Acquisition(*this, demand, aftermath).obtain(leases); });
  if (demand.manner == Manner::normal) tell_warnings();
  for (Lease& lease : leases) lease.order_after_fences();
  for (Lease& lease : leases) lease.terms_.used = true;
  return leases;
}

Lease Store::acquire(Claim claim, Queue* queue, Manner manner) {
  return std::move(acquire({.claims = {&claim, 1}, .queue = queue, .manner = manner}).front());
}

void Store::read_out(const Lease& lease, std::int64_t first, std::int64_t count,
                     const Transfers::Sink& sink) {
  const Entry& entry = lease.entry();
  if (lease.place() == Place::cpu) return sink(lease.data() + first * entry.stride(), 0, count);
  if (lease.place() == Place::stored) {
    return transfers_.load(entry.source.get(), entry.source_first + first, count, entry.stride(), sink);
  }
  if (entry.home) backend().synchronize();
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

void Store::announce(Aftermath& aftermath) {
  aftermath.trash.free_on(nullptr);
  const auto callbacks = [&] {
    return observe([&] { return callbacks_; });
  };  // any of them may close the cache
  for (const Spill& spill : aftermath.spills) {
    if (const auto current = callbacks(); current && current->on_spill) current->on_spill(spill);
  }
  if (aftermath.warning.empty()) return;
  if (const auto current = callbacks()) current->log(aftermath.warning);
}

void Store::defer(Warnings warnings) {
  const std::lock_guard lock(mutex_);
  deferred_.push_back(std::move(warnings));
  has_deferred_ = true;
}

void Store::tell_warnings() {
  if (!has_deferred_ || !has_deferred_.exchange(false)) return;
  const auto keep_alive = shared_from_this();  // the log may destroy the Cache
  for (const Warnings& warnings : observe([&] { return std::exchange(deferred_, {}); })) {
    for (const std::string& line : warnings()) {
      if (const auto current = observe([&] { return callbacks_; })) current->log(line);
    }
  }
}

void Store::begin_flight(Flight flight, std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  ledger_.record_copy(flight.move.from, flight.move.to, id, flight.bytes);
  // A closed cache may never look again. Its entries' own fences keep their memory safe.
  if (!callbacks_) return;
  for (const auto& entry : flight.entries) ++entry->flights;
  flights_.push_back(std::move(flight));
}

void Store::end_flights(bool wait) {
  require_own();
  std::deque<Flight> ended;  // dies outside the mutex, as it may own entries
  Lock lock(mutex_);
  if (wait) {
    std::vector<std::shared_ptr<Marker>> ends;
    ends.reserve(flights_.size());
    for (const Flight& flight : flights_) ends.push_back(flight.end);
    const Unlocked unlocked(lock);
    for (const auto& end : ends) end->drain();
  }
  // A few that wait for something do not hide later ones, and many do not make each call slow.
  constexpr int most_unfinished = 16;
  int unfinished = 0;
  for (auto flight = flights_.begin(); flight != flights_.end() && unfinished < most_unfinished;) {
    if (!flight->end->reached()) {
      ++unfinished;
      ++flight;
      continue;
    }
    for (const auto& entry : flight->entries) --entry->flights;
    if (const auto seconds = flight->end->seconds_since(*flight->start)) {
      costs_.observe(link_between(flight->move.from, flight->move.to), flight->bytes, *seconds);
    }
    ended.push_back(std::move(*flight));
    flight = flights_.erase(flight);
  }
  if (!ended.empty()) changed_.notify_all();
}

void Store::hint(const std::shared_ptr<Entry>& entry, Hint hint) {
  require_own();
  {
    const std::lock_guard lock(mutex_);
    if (entry->home) return;
    ledger_.hint(*entry, hint);
    if (hint != Hint::prefetch || entry->current.on_device() || std::exchange(entry->prefetch_wanted, true))
      return;
  }
  prefetcher_.add(entry);
}

void Store::expect(const std::shared_ptr<Entry>& entry, std::int64_t stack_bytes) {
  const bool worthwhile = observe([&] {
    ledger_.note_sweep(stack_bytes);
    // In a tighter cache, what comes next would push out what is needed now.
    constexpr std::int64_t room = 8;
    return ledger_.limits.slots >= room && entry->bytes * room <= budget_ && !entry->zeros();
  });
  if (worthwhile) hint(entry, Hint::prefetch);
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
  if (inherited()) return;
  prefetcher_.stop();
  // Destroyed outside the mutex, as they may own images.
  const auto callbacks = observe([&] { return std::exchange(callbacks_, nullptr); });
  end_flights(true);
}

}  // namespace imgcache::detail
