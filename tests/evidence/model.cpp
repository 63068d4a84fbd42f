#include "evidence/model.hpp"

#include <chrono>
#include <thread>

#include "cache/cache_fixture.hpp"
#include "cache/store.hpp"

namespace imgcache::test {
namespace {

/// The largest operation gathers 4 images from chunks of 8 in all, and copies another out of a chunk.
constexpr std::int64_t ample_units = 18;
constexpr std::int64_t ample_host_units = 9;
constexpr std::int64_t ample_slots = 8;
constexpr std::int64_t gather_padding = 512;

/// A prefetch may be between its allocation and its entry in the ledger. The limit only ends a failing test.
bool eventually(const auto& holds) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::yield();
  }
  return true;
}

/// Routes would otherwise depend on timings, and a seed would not repeat its run.
void forget_timings(Cache& cache) {
  detail::CostModel* const costs = &detail::Internals::store(cache)->costs();
  std::destroy_at(costs);
  std::construct_at(costs);
}

/// A write detaches a view from its stack even if it then fails.
void attempt(const Operation& operation, Model& model, Rig& rig) {
  try {
    operation.run(model, rig);
  } catch (...) {
    for (Subject& each : rig.images) {
      if (each.image().id() != each.followed_chunk) each.detach();
    }
    throw;
  }
}

}  // namespace

Reference Reference::part(std::int64_t offset, std::int64_t size) const {
  Reference result = *this;
  result.pixels_ = pixels_.subspan(offset, size);
  return result;
}

bool Reference::overlaps(const Reference& other) const {
  return storage_ == other.storage_ && pixels_.begin() < other.pixels_.end() &&
         other.pixels_.begin() < pixels_.end();
}

void Subject::detach() {
  if (std::exchange(followed_chunk, 0) != 0) reference = Reference(reference.snapshot());
}

Rig::Rig(Device its_device, const Setting& setting, Tripwires& wires)
    : device(std::move(its_device)),
      unit((setting.shape.nx + 1) * setting.shape.ny * setting.shape.nz * std::int64_t{sizeof(float)}),
      prefetches_(setting.prefetches) {
  CacheOptions options{.device = device,
                       .gpu_memory = ample_units * unit + gather_padding,
                       .slots = ample_slots,
                       .host_memory = ample_host_units * unit,
                       .threads = 1,
                       .on_spill = [&wires](const Spill& /*spill*/) { cross(wires.on_spill); },
                       .log = [&wires](const std::string& /*line*/) { cross(wires.log); },
                       .trace_length = 8};
  if (setting.policy == "erratic") {
    options.policy = erratic_policy = std::make_shared<ErraticPolicy>(wires.victim);
  } else if (setting.policy != "default") {
    options.policy = make_policy(setting.policy);
  }
  cache.emplace(std::move(options));
  lanes.push_back(std::make_unique<Lane>(*cache));
  lanes.push_back(std::make_unique<Lane>(*cache, Priority::high));
  lanes.push_back(std::make_unique<Lane>(*cache, Priority::normal, true));
  const Reference zeros(Pixels(setting.shape.size()));
  for (int i = 0; i < 10; ++i) images.push_back({Image(*cache, setting.shape), Reference(zeros.snapshot())});
  for (int i = 0; i < 3; ++i)
    stacks.push_back({Stack(*cache, setting.shape, 8), Reference(Pixels(8 * setting.shape.size()))});
}

Rig::~Rig() {
  held.clear();
  images.clear();
  stacks.clear();
  lanes.clear();
  if (!testing::Test::HasFailure()) {
    EXPECT_TRUE(eventually([&] {
      cache->flush();
      const Counters left = cache->counters();
      return left.used_bytes == 0 && left.used_slots == 0 && left.host_bytes == 0;
    })) << cache->dump();
  }
  cache.reset();
  EXPECT_EQ(users_blocks, 0);
  if (erratic_policy) {
    EXPECT_FALSE(erratic_policy->misled);
    EXPECT_THAT(erratic_policy->occupied, testing::IsEmpty());
  }
  if (device.kind() == DeviceKind::simulated) {
    EXPECT_EQ(simulator_of(device).tally().live_bytes, 0);
    EXPECT_EQ(simulator_of(device).tally().fault, "");
  }
}

bool Rig::strained() const {
  return !held.empty() || squeezed_ || cache->slots() < ample_slots ||
         cache->gpu_memory() < ample_units * unit + gather_padding ||
         cache->host_memory() < ample_host_units * unit;
}

void Rig::expect_free(const Reference& reference, Access access) const {
  for (const Held& each : held) {
    const bool both_read = access == Access::read && each.access == Access::read;
    EXPECT_TRUE(both_read || !each.reference.overlaps(reference)) << "a guard did not keep an access out";
  }
}

/// What was locked when a limit shrank may stay, but nothing is added to it. A prefetch may have used the old
/// limit just before.
void Rig::check_budgets() {
  const Counters now = cache->counters();
  const Limits limits{cache->gpu_memory(), cache->slots(), cache->host_memory()};
  const Limits old = prefetches_ ? std::exchange(last_limits_, limits) : limits;
  EXPECT_LE(now.used_bytes, std::max({limits.bytes, old.bytes, last_.used_bytes}));
  EXPECT_LE(now.peak_bytes, std::max({limits.bytes, old.bytes, last_.peak_bytes}));
  EXPECT_LE(now.used_slots, std::max({limits.slots, old.slots, last_.used_slots}));
  EXPECT_LE(now.host_bytes, std::max({limits.host_bytes, old.host_bytes, last_.host_bytes}));
  EXPECT_LE(now.peak_host_bytes, std::max({limits.host_bytes, old.host_bytes, last_.peak_host_bytes}));
  EXPECT_GE(std::min({now.used_bytes, now.used_slots, now.host_bytes}), 0);
  last_ = now;
}

void Rig::check_ledger() const {
  if (device.kind() != DeviceKind::simulated) return;
  const auto drift = [&] {
    return cache->counters().used_bytes + users_bytes - simulator_of(device).tally().live_bytes;
  };
  if (prefetches_ && eventually([&] { return drift() == 0; })) return;
  EXPECT_EQ(drift(), 0) << cache->dump();
}

void Rig::check_pixels() {
  for (const auto& lane : lanes) lane->settle();
  for (Subject& each : images) expect_pixels(each.image().to_vector(), each.reference.pixels());
  for (Subject& each : stacks) expect_pixels(each.stack().to_vector(), each.reference.pixels());
}

void Rig::set_capacity(std::optional<std::int64_t> bytes) {
  if (device.kind() != DeviceKind::simulated) return;
  squeezed_ = bytes.has_value();
  simulator_of(device).set_capacity(bytes.value_or(device.memory_bytes()));
}

std::shared_ptr<float> Rig::allocate(Lane& lane, std::span<const float> pixels, bool for_adoption) {
  const auto queue = queue_of(lane.context()).shared_from_this();
  const std::int64_t bytes = std::ssize(std::as_bytes(pixels));
  const std::int64_t unlisted = for_adoption ? 0 : bytes;
  // A wrapped stream may be gone by the time that the memory is freed.
  const auto janitor = detail::Internals::queue(lanes.front()->context().stream());
  auto* const address = static_cast<float*>(queue->allocate(bytes));
  users_bytes += unlisted;
  ++users_blocks;
  const std::shared_ptr<float> memory(address, [this, janitor, unlisted](float* data) {
    janitor->free(data);
    users_bytes -= unlisted;
    --users_blocks;
  });
  try {
    lane.write(address, pixels);
  } catch (const DeviceError&) {
    lane.settle();
    throw;
  }
  return memory;
}

Model::Model(const std::string& device, Setting chosen, std::uint64_t seed)
    : setting(std::move(chosen)), dice(seed) {
  for (auto& rig : rigs) rig = std::make_unique<Rig>(Device::parse(device), setting, wires);
}

const Operation& Model::draw_operation() {
  static const std::vector<const Operation*> urn = [] {
    std::vector<const Operation*> lots;
    for (const auto group : {access_operations(), setup_operations()}) {
      for (const Operation& operation : group) lots.insert(lots.end(), operation.weight, &operation);
    }
    return lots;
  }();
  return *dice.pick(urn);
}

bool Model::run(const Operation& operation, Rig& rig) {
  const bool locked = !rig.held.empty() || !other(rig).held.empty();
  const bool strained = rig.strained() || other(rig).strained();
  if (!setting.prefetches) forget_timings(*rig.cache);
  bool done = false;
  try {
    attempt(operation, *this, rig);
    done = true;
  } catch (const Busy&) {
    if (!locked) throw;
  } catch (const CacheFull&) {
    if (!strained) throw;
  } catch (const OutOfMemory&) {
    if (!strained) throw;
  }
  for (const auto& each : rigs) {
    each->check_budgets();
    each->check_ledger();
  }
  return done;
}

void Model::check_everything() {
  for (const auto& rig : rigs) {
    rig->set_capacity({});
    for (; !rig->held.empty(); rig->held.pop_front()) finish(std::move(rig->held.front()));
  }
  for (const auto& rig : rigs) {
    rig->check_pixels();
    rig->check_ledger();
  }
}

Pixels Model::new_pixels(std::int64_t floats) {
  return ramp(static_cast<float>(dice.below(1 << 22)), floats);
}

void Model::finish(Held held) {
  if (held.access != Access::overwrite) held.lane->expect(held.guard, held.reference.pixels());
  if (held.access == Access::read) return;
  const Pixels pixels = new_pixels(held.guard.size());
  held.lane->write(held.guard, pixels);
  held.reference.assign(pixels);
}

}  // namespace imgcache::test
