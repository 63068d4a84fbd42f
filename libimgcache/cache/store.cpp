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
             Encoding its_encoding)
    : store(std::move(its_store)),
      id(store->new_id()),
      shape(image_shape),
      domain(image_domain),
      count(images),
      encoding(its_encoding) {
  store->require_own();
}

Entry::Entry(std::shared_ptr<Store> its_store, Shape image_shape, Domain image_domain, std::int64_t images,
             std::shared_ptr<const Source> origin, std::int64_t first_in_origin)
    : Entry(std::move(its_store), image_shape, image_domain, images,
            origin ? origin->encoding() : Encoding()) {
  source = std::move(origin);
  source_first = first_in_origin;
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

EntryGuards Store::acquire(const Transaction& transaction) {
  EntryGuards guards;
  announcing([&](Deferred& later) { Acquisition(*this, transaction, later).obtain(guards); });
  if (transaction.mode == AcquireMode::normal) tell_warnings();
  for (EntryGuard& guard : guards) guard.order_after_fences();
  for (EntryGuard& guard : guards) guard.terms_.used = true;
  return guards;
}

EntryGuard Store::acquire(EntryRequest request, Queue* queue, AcquireMode mode) {
  return std::move(acquire({.requests = {&request, 1}, .queue = queue, .mode = mode}).front());
}

void Store::read_out(const EntryGuard& guard, std::int64_t first, std::int64_t count,
                     const Transfers::Sink& sink) {
  const Entry& entry = guard.entry();
  const std::int64_t stride = entry.image_bytes();
  if (guard.place() == Place::cpu) return sink(guard.raw() + first * stride, 0, count);
  if (guard.place() == Place::stored)
    return transfers_.load(entry.source.get(), entry.source_first + first, count, stride, sink);
  if (entry.home) backend().synchronize();
  download(guard, first, count, sink);
  const std::lock_guard lock(mutex_);
  ledger_.record(TraceEvent::Kind::download, entry.id, count * stride);
}

void Store::read_out(const EntryGuard& guard, std::int64_t first, std::int64_t count, std::byte* to) {
  const Entry& entry = guard.entry();
  const std::int64_t stride = entry.image_bytes();
  if (guard.place() == Place::stored)
    return transfers_.load(entry.source.get(), entry.source_first + first, count, stride, to);
  read_out(guard, first, count, [&](const std::byte* part, std::int64_t done, std::int64_t more) {
    workers_->copy(to + done * stride, part, more * stride);
  });
}

void Store::fill(const EntryGuard& guard, const Source& source) {
  const Entry& entry = guard.entry();
  if (guard.place() == Place::cpu)
    return transfers_.load(&source, 0, entry.count, entry.image_bytes(), guard.raw());
  transfers_.load_to_device(*guard.terms_.queue, source, 0, entry.count, entry.image_bytes(), guard.raw());
  const std::lock_guard lock(mutex_);
  ledger_.record(TraceEvent::Kind::upload, entry.id, entry.bytes());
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

void Store::announce(Deferred& later) {
  later.trash.free_on(nullptr);
  const auto callbacks = [&] {
    return observe([&] { return callbacks_; });
  };  // any of them may close the cache
  for (const Spill& spill : later.spills) {
    if (const auto current = callbacks(); current && current->on_spill) current->on_spill(spill);
  }
  if (later.warning.empty()) return;
  if (const auto current = callbacks()) current->log(later.warning);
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

void Store::begin_copy(PendingCopy pending, std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  ledger_.record_copy(pending.move.from, pending.move.to, id, pending.bytes);
  // A closed cache may never look again. Its entries' own fences keep their memory safe.
  if (!callbacks_) return;
  for (const auto& entry : pending.entries) ++entry->pending_copies;
  pending_copies_.push_back(std::move(pending));
}

void Store::end_copies(bool wait) {
  require_own();
  std::deque<PendingCopy> ended;  // dies outside the mutex, as it may own entries
  Lock lock(mutex_);
  if (wait) {
    std::vector<std::shared_ptr<Marker>> ends;
    ends.reserve(pending_copies_.size());
    for (const PendingCopy& pending : pending_copies_) ends.push_back(pending.end);
    const Unlocked unlocked(lock);
    for (const auto& end : ends) end->drain();
  }
  // A few that wait for something do not hide later ones, and many do not make each call slow.
  constexpr int most_unfinished = 16;
  int unfinished = 0;
  for (auto pending = pending_copies_.begin();
       pending != pending_copies_.end() && unfinished < most_unfinished;) {
    if (!pending->end->reached()) {
      ++unfinished;
      ++pending;
      continue;
    }
    for (const auto& entry : pending->entries) --entry->pending_copies;
    if (const auto seconds = pending->end->seconds_since(*pending->start)) {
      costs_.observe(link_between(pending->move.from, pending->move.to), pending->bytes, *seconds);
    }
    ended.push_back(std::move(*pending));
    pending = pending_copies_.erase(pending);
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
    return ledger_.limits.slots >= room && entry->bytes_as_floats() * room <= budget_ && !entry->zeros();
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
  end_copies(true);
}

}  // namespace imgcache::detail
