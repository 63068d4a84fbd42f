// How an acquisition allocates and fills the copies that it planned.

#include <utility>

#include "cache/acquisition.hpp"
#include "cache/widen.hpp"

namespace imgcache::detail {

void Acquisition::make_copies(Store::Lock& lock) {
  reserve();
  try {
    const bool copying = !store_.pending_copies_.empty();
    const Unlocked unlocked(lock);
    trash_.free_on(&queue_);
    if (copying && !prefetching()) store_.end_copies();
    for (Job& job : jobs_) execute(job);
    if (transaction_.scratch_bytes > 0)
      scratch_ = std::make_unique<DeviceMemory>(queue_, transaction_.scratch_bytes, store_.queue_);
  } catch (...) {
    unreserve(0);
    for (Job& job : jobs_) {
      Entry& entry = *job.entry;
      if (entry.home && !entry.locked()) entry.current = Places(*entry.home);
      ledger_.settle(entry, trash_);  // gives back a slot that it did not have before
      store_.end_transit(entry);
    }
    throw;
  }
  unreserve(transaction_.scratch_bytes);
  for (Job& job : jobs_) commit(job);
}

void Acquisition::reserve() {
  std::int64_t reused = 0;
  for (Job& job : jobs_) {
    store_.begin_transit(*job.entry);
    if (job.entry->needs_slot(job.present)) ledger_.seat(*job.entry);
    if (job.makes(Place::texture)) job.fresh.texture = ledger_.take_spare_array(job.entry->extent());
    if (job.fresh.texture) reused += job.entry->bytes();
  }
  ++store_.passing_;  // the reservation itself, for a transaction of scratch alone
  ledger_.reserve(new_.bytes - reused, new_.host_bytes);
}

void Acquisition::unreserve(std::int64_t kept_bytes) {
  ledger_.reserve(kept_bytes - new_.bytes, -new_.host_bytes);
  --store_.passing_;
  store_.changed_.notify_all();
}

void Acquisition::execute(Job& job) {
  const Entry& entry = *job.entry;
  Copies& fresh = job.fresh;
  if (job.makes(Place::cpu)) fresh.host = std::make_unique<HostMemory>(entry.bytes());
  if (job.makes(Place::gpu)) {
    fresh.gpu = transaction_.adopted != nullptr
                    ? std::move(*transaction_.adopted)
                    : std::make_unique<DeviceMemory>(queue_, entry.bytes(), store_.queue_);
  }
  if (job.makes(Place::texture)) {
    if (!fresh.texture)
      fresh.texture = std::make_unique<ArrayMemory>(store_.backend().make_array(entry.extent()));
    fresh.texture->fences.order(queue_, true);
  }
  if (job.pins) (fresh.host ? fresh.host : entry.copies.host)->pin(store_.backend());
  for (const Move move : job.moves) copy(job, move);
  if (job.widens) widen(job, *job.widens);
}

void Acquisition::widen(Job& job, Place place) {
  const Entry& entry = *job.entry;
  const Copies& narrow = job.makes(place) ? job.fresh : entry.copies;
  const auto convert = [&](Queue* queue, float* to) {
    widen_images({queue, store_.workers()}, entry.encoding, narrow.memory(place), entry.stride(), entry.count,
                 to);
  };
  if (place == Place::cpu) {
    job.widened.host = std::make_unique<HostMemory>(entry.bytes_as_floats());
    narrow.host->fences.synchronize(false);
    return convert(nullptr, job.widened.host->data());
  }
  job.widened.gpu = std::make_unique<DeviceMemory>(queue_, entry.bytes_as_floats(), store_.queue_);
  narrow.gpu->fences.order(queue_, false);
  convert(&queue_, job.widened.gpu->data());
  queue_.declare_use(narrow.gpu->data(), false);
  const Fence fence = queue_.fence();
  job.widened.gpu->fences.note(fence, true);
  store_.observe([&] { narrow.gpu->fences.note(fence, false); });
}

void Acquisition::copy(Job& job, Move move) {
  const Entry& entry = *job.entry;
  const auto copies = [&](Place place) -> const Copies& {
    return job.makes(place) ? job.fresh : entry.copies;
  };
  const auto end = [&](Place place) { return copies(place).box_end(place, entry.extent()); };
  const auto fences = [&](Place place) -> Fences& { return copies(place).fences(place); };
  Transfers& transfers = store_.transfers_;

  if (move.to == Place::cpu) {
    HostMemory& host = *job.fresh.host;
    if (entry.home) store_.backend().synchronize();  // its owner's work has no fence here
    if (move.from == Place::gpu && !entry.zeros()) return transfers.download(host, *copies(Place::gpu).gpu);
    return transfers.load(entry.source.get(), entry.source_first, entry.count, entry.image_bytes(),
                          host.raw());
  }

  // Also after a failure, part of the copy may be in flight.
  bool reads_later = move.from != Place::stored;
  const auto note_fences = [&] {
    const Fence fence = queue_.fence();
    fences(move.to).note(fence, true);
    if (reads_later) store_.observe([&] { fences(move.from).note(fence, false); });
  };
  try {
    // Pageable memory is read at once, not in the queue's order.
    if (move.from == Place::cpu && !entry.copies.host->pinned()) fences(move.from).synchronize(false);
    if (reads_later) fences(move.from).order(queue_, false);
    if (move.from == Place::stored && entry.zeros()) {
      queue_.clear(end(move.to).memory, entry.bytes());
    } else if (move.from == Place::stored) {
      std::byte* const to = copies(move.to).memory(move.to);
      if (!job.decoding ||
          !transfers.decode_on_device(queue_, *entry.source, *job.decoding, to, entry.bytes()))
        transfers.load_to_device(queue_, *entry.source, entry.source_first, entry.count, entry.image_bytes(),
                                 to);
    } else if (move == Move{Place::cpu, Place::gpu}) {
      reads_later = transfers.uploads_directly(*entry.copies.host);
      transfers.upload(queue_, copies(move.to).memory(move.to), *entry.copies.host);
    } else {
      queue_.copy_box(end(move.to), end(move.from), entry.extent());
    }
    if (entry.home == Place::cpu) queue_.synchronize();  // its owner may write it as soon as we return
  } catch (...) {
    note_fences();
    throw;
  }
  note_fences();
}

void Acquisition::commit(Job& job) {
  Entry& entry = *job.entry;
  if (job.fresh.host) entry.copies.host = std::move(job.fresh.host);
  if (job.fresh.gpu) entry.copies.gpu = std::move(job.fresh.gpu);
  if (job.fresh.texture) entry.copies.texture = std::move(job.fresh.texture);
  ledger_.recharge(entry);
  if (job.missed) {
    ledger_.record(TraceEvent::Kind::miss, entry.id, entry.bytes());
    if (store_.thrash_watch_.missed(std::exchange(entry.pushed_out, false), ledger_.counters.used_slots)) {
      store_.untold_warning_ = describe_thrashing(ledger_, store_.lacked_slots_);
    }
  }
  for (const Move move : job.moves) {
    entry.current = entry.current.with(move.to);
    const bool only_cleared = entry.zeros() && (move.from == Place::stored || move.to == Place::cpu);
    if (!only_cleared) ledger_.record_copy(move.from, move.to, entry.id, entry.bytes());
  }
  if (job.widens) commit_widening(job, *job.widens);
  store_.end_transit(entry);
}

void Acquisition::commit_widening(Job& job, Place place) {
  Entry& entry = *job.entry;
  entry.current = Places(place);
  ledger_.settle(entry, trash_);
  ledger_.note_use(entry, place, Access::modify);  // so that it is on no list that counts its bytes
  if (place == Place::cpu) {
    trash_.other.emplace_back(std::exchange(entry.copies.host, std::move(job.widened.host)));
  } else {
    trash_.device.push_back(std::exchange(entry.copies.gpu, std::move(job.widened.gpu)));
  }
  entry.encoding = Encoding();
  ledger_.recharge(entry);
}

}  // namespace imgcache::detail
