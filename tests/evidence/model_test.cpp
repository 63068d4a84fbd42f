// IMGCACHE_OPERATIONS sets the length of the run, and IMGCACHE_SEED its first seed.

#include "evidence/model.hpp"

#include "cache/cache_fixture.hpp"
#include "evidence/environment.hpp"

namespace imgcache::test {
namespace {

Setting setting_for(std::int64_t seed) {
  // The largest shape is big enough to be page-locked. The lengths have no common factor, so all meet.
  constexpr Shape shapes[] = {{6, 5}, {7}, {3, 2, 2}, {1}, {5, 3}, {33, 32}, {4, 4}};
  constexpr const char* policies[] = {"default", "ring", "lru", "scan", "erratic"};
  return {shapes[seed % std::ssize(shapes)], policies[seed % std::ssize(policies)], seed % 3 == 0};
}

struct Totals {
  std::int64_t refusals = 0;
  std::int64_t spills = 0;
  std::int64_t bytes_written_to_disk = 0;
};

void run_episode(const char* device, std::int64_t seed, std::int64_t length, Totals& totals) {
  SCOPED_TRACE("the episode of seed " + std::to_string(seed));
  Model model(device, setting_for(seed), seed);
  for (std::int64_t step = 0; step < length; ++step) {
    const Operation& operation = model.draw_operation();
    Rig& rig = *model.rigs[model.dice.one_in(4) ? 1 : 0];
    EXPECT_NO_THROW(totals.refusals += model.run(operation, rig) ? 0 : 1);
    ASSERT_FALSE(testing::Test::HasFailure()) << "at step " << step << ": " << operation.name;
  }
  model.check_everything();
  totals.spills += model.rigs[0]->cache->counters().spills;
  totals.bytes_written_to_disk += model.rigs[0]->cache->counters().bytes_written_to_disk;
}

class ModelTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(ModelTest);

TEST_P(ModelTest, RandomOperationsAgreeWithTheReference) {
  const std::int64_t operations = from_environment("IMGCACHE_OPERATIONS", 70000);
  const std::int64_t length = std::clamp<std::int64_t>(operations / 35, 2000, 20000);
  Totals totals;
  std::int64_t seed = from_environment("IMGCACHE_SEED", 1);
  for (std::int64_t done = 0; done < operations && !HasFailure(); done += length)
    run_episode(GetParam(), seed++, length, totals);
  if (HasFailure()) return;

  // A run that is mostly refused, or never under pressure, would show little.
  EXPECT_LT(totals.refusals, operations / 4);
  EXPECT_GT(totals.spills, operations / 100);
  EXPECT_GT(totals.bytes_written_to_disk, 0);
  std::cout << GetParam() << ": " << operations << " operations, " << totals.refusals << " refused, "
            << totals.spills << " spills, " << format_bytes(totals.bytes_written_to_disk) << " to disk\n";
}

}  // namespace
}  // namespace imgcache::test
