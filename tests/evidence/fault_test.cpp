// A scenario of every operation of the model is run again for each call that it makes, with that call
// failing.

#include <unistd.h>

#include <cerrno>

#include "cache/cache_fixture.hpp"
#include "evidence/environment.hpp"
#include "evidence/model.hpp"

namespace {
imgcache::test::Tripwire host_allocations, spill_writes, spill_reads;
}  // namespace

// The linker sends the library's calls here.
extern "C" {
decltype(malloc) __real_malloc;
decltype(pwrite) __real_pwrite;
decltype(pread) __real_pread;

void* __wrap_malloc(std::size_t bytes) { return host_allocations.trips() ? nullptr : __real_malloc(bytes); }

/// Like a disk that fills up, it has written a part when it fails.
ssize_t __wrap_pwrite(int file, const void* data, std::size_t bytes, off_t offset) {
  if (!spill_writes.trips()) return __real_pwrite(file, data, bytes, offset);
  __real_pwrite(file, data, bytes / 2, offset);
  errno = ENOSPC;
  return -1;
}

ssize_t __wrap_pread(int file, void* data, std::size_t bytes, off_t offset) {
  if (!spill_reads.trips()) return __real_pread(file, data, bytes, offset);
  errno = EIO;
  return -1;
}
}

namespace imgcache::test {
namespace {

/// Makes the cache log its warning.
void thrash(Model& /*model*/, Rig& rig) {
  const std::int64_t slots = rig.cache->slots();
  const Stack& stack = rig.stacks.front().stack();
  rig.cache->set_slots(1);
  for (std::int64_t i = 0; i < 3 * stack.size(); ++i)
    touch(rig.lanes.front()->context(), stack[i % stack.size()]);
  rig.cache->set_slots(slots);
}

/// Each operation comes in every round, and the commonest several times.
std::vector<const Operation*> scenario(int rounds) {
  static constexpr Operation opening{"thrash", 0, thrash};
  std::vector<const Operation*> steps{&opening};
  for (int round = 0; round < rounds; ++round) {
    for (const auto group : {setup_operations(), access_operations()}) {
      for (const Operation& operation : group)
        steps.insert(steps.end(), 1 + operation.weight / 25, &operation);
    }
  }
  return steps;
}

Setting setting() { return {{6, 5}, "erratic"}; }
constexpr std::uint64_t seed = 1;
constexpr int steps_after_a_failure = 25;

/// Slow builds fail only every nth call.
std::int64_t stride() { return from_environment("IMGCACHE_FAULT_STRIDE", 1); }

/// Rare calls need a longer scenario.
struct Length {
  int rounds;
  std::int64_t least_calls;
};

/// `calls_of(model)` has fail_call(), and `count(model)` says how many calls it has seen. A step may get over
/// the failure or throw a Failure; either way all pixels must be right, and nothing may be left at the end.
template <class Failure>
void fail_each_call(Length length, const auto& calls_of, const auto& count) {
  const std::vector<const Operation*> steps = scenario(length.rounds);
  std::int64_t failed = 0;
  std::int64_t reported = 0;
  for (std::int64_t failing = 1; !testing::Test::HasFailure(); failing += stride()) {
    SCOPED_TRACE("call " + std::to_string(failing));
    Model model("simulated", setting(), seed);
    const std::int64_t last = count(model) + failing;
    calls_of(model).fail_call(failing);
    int later_steps = 0;
    for (auto step = steps.begin(); step != steps.end() && later_steps <= steps_after_a_failure; ++step) {
      try {
        model.run(**step, *model.rigs[0]);
      } catch (const Failure&) {
        SCOPED_TRACE((*step)->name);
        ++reported;
        model.check_everything();
      }
      if (count(model) >= last) ++later_steps;
    }
    calls_of(model).fail_call(0);
    model.check_everything();
    if (later_steps == 0) break;
    ++failed;
  }
  if (testing::Test::HasFailure()) return;
  EXPECT_GE(failed * stride(), length.least_calls) << "the scenario makes too few such calls";
  EXPECT_GT(reported, 0) << "no failure reached the caller";
  std::cout << failed << " calls failed in turn, " << reported << " of them reaching the caller\n";
}

template <class Failure>
void trip_each_call(Length length, const auto& wire_of) {
  fail_each_call<Failure>(length, wire_of, [&](Model& model) { return wire_of(model).calls(); });
}

template <class Failure>
void trip_each_system_call(Length length, Tripwire& wire) {
  trip_each_call<Failure>(length, [&](Model& /*model*/) -> Tripwire& { return wire; });
}

void trip_each_callback(Length length, Tripwire Tripwires::*wire) {
  trip_each_call<Tripped>(length, [=](Model& model) -> Tripwire& { return model.wires.*wire; });
}

TEST(FaultTest, EachDeviceAllocationCopyAndKernel) {
  const auto simulator = [](Model & model) -> auto& { return simulator_of(model.rigs[0]->device); };
  fail_each_call<DeviceError>({7, 300}, simulator,
                              [&](Model& model) { return simulator(model).tally().calls; });
}

TEST(FaultTest, EachHostAllocation) { trip_each_system_call<OutOfMemory>({7, 200}, host_allocations); }
TEST(FaultTest, EachSpillWrite) { trip_each_system_call<FileError>({20, 20}, spill_writes); }
TEST(FaultTest, EachSpillRead) { trip_each_system_call<FileError>({20, 20}, spill_reads); }
TEST(FaultTest, EachFileRead) { trip_each_callback({20, 10}, &Tripwires::file_read); }
TEST(FaultTest, EachCallOfOnSpill) { trip_each_callback({12, 20}, &Tripwires::on_spill); }
TEST(FaultTest, EachCallOfTheLog) { trip_each_callback({1, 1}, &Tripwires::log); }
TEST(FaultTest, EachCallOfAPolicy) { trip_each_callback({7, 20}, &Tripwires::victim); }

/// The cache tries an allocation again, so here the memory stays taken throughout a step.
TEST(FaultTest, EachStepOnADeviceWithoutFreeMemory) {
  const std::vector<const Operation*> steps = scenario(4);
  for (const bool keeps_its_own : {false, true}) {
    for (std::size_t starved = 0; starved < steps.size() && !HasFailure(); starved += stride()) {
      SCOPED_TRACE("step " + std::to_string(starved) + ": " + steps[starved]->name);
      Model model("simulated", setting(), seed);
      Rig& rig = *model.rigs[0];
      for (std::size_t step = 0; step < std::min(starved + steps_after_a_failure, steps.size()); ++step) {
        if (step == starved)
          rig.set_capacity(keeps_its_own ? simulator_of(rig.device).tally().live_bytes : 0);
        model.run(*steps[step], rig);
        if (step == starved) rig.set_capacity({});
      }
      model.check_everything();
    }
  }
}

}  // namespace
}  // namespace imgcache::test
