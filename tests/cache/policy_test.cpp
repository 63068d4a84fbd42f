#include <map>

#include "cache/ramps.hpp"
#include "cache/sweeps.hpp"

namespace imgcache::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

class PolicyTest : public CacheFixture {
 protected:
  CacheOptions three_slots(std::shared_ptr<EvictionPolicy> policy) {
    return {.device = device(), .slots = 3, .policy = std::move(policy), .log = ignore_warning};
  }

  std::string resident_after(const std::string& policy, std::initializer_list<int> order) {
    Cache cache(three_slots(policy_named(policy)));
    Ramps ramps(cache, 6);
    ramps.use(order);
    return ramps.resident();
  }

  CacheOptions logged(CacheOptions options) {
    options.device = device();
    options.log = [this](const std::string& line) { warnings.push_back(line); };
    return options;
  }

  std::vector<double> stack_shares(const std::string& policy, bool prefetches = true) {
    Cache cache(logged({.gpu_memory = 1_MiB, .policy = policy_named(policy)}));
    Context context(cache);
    const Stack stack(cache, page, page_ramp(0, 2_MiB / page_bytes));
    return later_upload_shares(cache, [&] {
      if (prefetches)
        return stack.for_each_batch([&](const Stack& batch, std::int64_t) { touch(context, batch); });
      for (std::int64_t i = 0; i < stack.size(); ++i) touch(context, stack.slice(i, i + 1));
    });
  }

  std::vector<double> image_shares(const std::string& policy) {
    Cache cache(logged({.gpu_memory = 32 * page_bytes, .policy = policy_named(policy)}));
    Ramps ramps(cache, 64);
    return later_upload_shares(cache, [&] { ramps.sweep(); });
  }

  std::vector<std::string> warnings;
};
IMGCACHE_TEST_ON_EACH_DEVICE(PolicyTest);

/// Evicts the image with the highest id, unless it is given an answer.
class OwnPolicy : public EvictionPolicy {
 public:
  void admitted(std::int64_t slot, std::uint64_t id) noexcept override {
    EXPECT_TRUE(ids.emplace(slot, id).second);
  }
  void used(std::int64_t slot) noexcept override { uses.push_back(ids[slot]); }
  void removed(std::int64_t slot) noexcept override { EXPECT_EQ(ids.erase(slot), 1); }

  std::optional<std::int64_t> victim(const Evictable& evictable) override {
    if (answer) return answer(evictable);
    std::optional<std::int64_t> best;
    for (const auto& [slot, id] : ids) {
      if (evictable(slot) && (!best || id > ids[*best])) best = slot;
    }
    return best;
  }

  std::optional<std::int64_t> room_for_results(std::int64_t /*stack_bytes*/,
                                               std::int64_t /*budget*/) const noexcept override {
    return results_room;
  }

  std::optional<std::int64_t> results_room;
  std::map<std::int64_t, std::uint64_t> ids;
  std::vector<std::uint64_t> uses;
  std::function<std::optional<std::int64_t>(const Evictable&)> answer;
};

TEST_P(PolicyTest, EachHasItsOrder) {
  EXPECT_EQ(resident_after("", {0, 1, 2, 0, 3}), "123");
  EXPECT_EQ(resident_after("ring", {0, 1, 2, 0, 3}), "123");
  EXPECT_EQ(resident_after("lru", {0, 1, 2, 0, 3}), "023");
  EXPECT_EQ(resident_after("lru", {0, 1, 2, 0, 3, 2, 4}), "234");
  EXPECT_EQ(resident_after("scan", {0, 1, 2, 3}), "013");
  EXPECT_EQ(resident_after("scan", {0, 1, 2, 3, 4, 5}), "015");
  EXPECT_THAT([] { make_policy("fifo"); },
              testing::ThrowsMessage<InvalidArgument>(AllOf(HasSubstr("fifo"), HasSubstr("scan"))));
}

TEST_P(PolicyTest, AUsersPolicyIsToldEverythingAndObeyed) {
  const auto policy = std::make_shared<OwnPolicy>();
  Cache cache(three_slots(policy));
  {
    Ramps ramps(cache, 5);
    ramps.use({1, 4, 2, 1, 0});
    EXPECT_EQ(ramps.resident(), "012");
    EXPECT_THAT(policy->uses,
                ElementsAre(ramps[1].id(), ramps[4].id(), ramps[2].id(), ramps[1].id(), ramps[0].id()));
    const auto locked = ramps.context.acquire(read_gpu(ramps[2]));
    ramps.use({3});
    EXPECT_EQ(ramps.resident(), "023");
  }
  EXPECT_THAT(policy->ids, testing::IsEmpty());
}

TEST_P(PolicyTest, AUsersPolicyMayKeepResultsOrSpillThemFirst) {
  for (const std::int64_t room : {0, 2}) {
    const auto policy = std::make_shared<OwnPolicy>();
    policy->results_room = room * page_bytes;
    Cache cache(three_slots(policy));
    Image older(cache, page);
    Ramps ramps(cache, 2);
    Image newer(cache, page);
    for (Image* result : {&older, &newer}) ramps.context.acquire(overwrite_gpu(*result)).release();
    ramps.use({0, 1});
    EXPECT_EQ(ramps.resident(), room == 0 ? "01" : "1");
    EXPECT_EQ(older.currency().gpu_rw, room > 0);
    EXPECT_TRUE(newer.currency().gpu_rw);
  }
}

TEST_P(PolicyTest, AWrongAnswerIsOverruled) {
  constexpr std::int64_t locked_slot = 0;
  for (const auto wrong : std::vector<std::optional<std::int64_t>>{{}, -1, 3, 1_GiB, locked_slot}) {
    const auto policy = std::make_shared<OwnPolicy>();
    policy->answer = [&](const EvictionPolicy::Evictable& evictable) {
      EXPECT_FALSE(wrong && evictable(*wrong));
      return wrong;
    };
    Cache cache(three_slots(policy));
    Ramps ramps(cache, 6);
    const auto locked = ramps.context.acquire(read_gpu(ramps[0]));
    ramps.sweep();
    EXPECT_THAT(ramps.resident(), testing::MatchesRegex("0[1-4]5"));
    EXPECT_EQ(device_pixels(ramps.context, locked), page_ramp(0));
  }
}

TEST_P(PolicyTest, WhatAPolicyThrowsLosesNothing) {
  const auto policy = std::make_shared<OwnPolicy>();
  policy->answer = [](const auto&) -> std::int64_t { throw std::logic_error("undecided"); };
  Cache cache(three_slots(policy));
  Ramps ramps(cache, 4);
  EXPECT_THROW(ramps.soil(), std::logic_error);
  EXPECT_EQ(cache.counters().used_bytes, 3 * page_bytes);
  policy->answer = nullptr;
  ramps.soil();
  EXPECT_TRUE(ramps.intact());
}

TEST_P(PolicyTest, ScanKeepsHalfOfTwiceTheBudget) {
  EXPECT_THAT(stack_shares("scan"), Each(Le(most_that_scan_uploads)));
  EXPECT_THAT(image_shares("scan"), Each(Le(most_that_scan_uploads)));
}

TEST_P(PolicyTest, ASweptStackChoosesScanByItself) {
  EXPECT_THAT(stack_shares(""), Each(Le(most_that_scan_uploads)));
}

TEST_P(PolicyTest, RingAndLruUploadAllOfEachSweep) {
  for (const char* policy : {"ring", "lru"}) {
    EXPECT_THAT(stack_shares(policy, false), Each(Ge(1))) << policy;
    // The ring passes over a chunk that another thread is fetching just then, which may so last a sweep.
    EXPECT_THAT(stack_shares(policy), Each(Ge(0.98))) << policy;
    EXPECT_THAT(image_shares(policy), Each(Ge(1))) << policy;
  }
}

TEST_P(PolicyTest, ThrashingForSlotsGivesOneWarning) {
  Cache cache(logged({.slots = 8}));
  Ramps(cache, 16).sweep(20);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("slots"), Not(HasSubstr("gpu_memory")))));
}

TEST_P(PolicyTest, ThrashingForBytesGivesOneWarning) {
  image_shares("lru");
  EXPECT_THAT(warnings,
              ElementsAre(AllOf(HasSubstr("gpu_memory"), HasSubstr("policy scan"), Not(HasSubstr("slots")))));
}

TEST_P(PolicyTest, NeitherOnePassNorWorkThatFitsGivesAWarning) {
  Cache cache(logged({.slots = 8}));
  Ramps(cache, 200).sweep();
  Ramps(cache, 8).sweep(50);
  Ramps asked_to_leave(cache, 1);
  for (int i = 0; i < 200; ++i) {
    asked_to_leave.sweep();
    asked_to_leave[0].evict();
  }
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_P(PolicyTest, TheLogMayUseTheCacheAndThrow) {
  Cache cache({.device = device(), .slots = 8, .log = [&](const std::string& line) {
                 cache.set_slots(16);
                 throw std::logic_error(line);
               }});
  Ramps ramps(cache, 16);
  ramps.soil();
  EXPECT_THROW(ramps.sweep(20), std::logic_error);
  ramps.sweep();
  EXPECT_EQ(cache.counters().used_slots, 16);
  EXPECT_TRUE(ramps.intact());
}

}  // namespace
}  // namespace imgcache::test
