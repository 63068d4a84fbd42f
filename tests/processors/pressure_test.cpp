// Jobs on more than the device holds, and on a device whose memory shrinks.

#include <map>

#include "cache/ramps.hpp"
#include "cache/sweeps.hpp"
#include "processor_list.hpp"

namespace imgcache::test {
namespace {

using testing::Each;

using Job = std::function<void(const Operands&)>;
using Jobs = std::map<std::string, Job>;

/// Each batch's result is dropped before the next is made.
Job by_batch(const Job& job) {
  return [job](const Operands& o) {
    o.images.for_each_batch([&](const Stack& batch, std::int64_t) { job({o.context, batch, o.references}); });
  };
}

/// Their results are as large as their input, and live until the sweep ends.
const Jobs mapping_jobs = {{"ccf", [](const Operands& o) { ccf(o.context, o.images, o.references[0]); }},
                           {"footprint", [](const Operands& o) { footprint(o.context, o.images); }}};

const Jobs streaming_jobs = {
    {"ccf", by_batch(mapping_jobs.at("ccf"))},
    {"footprint", by_batch(mapping_jobs.at("footprint"))},
    {"ccf_peaks", [](const Operands& o) { ccf_peaks(o.context, o.images, o.references); }},
    // Binned, as the grid's tables for all of the detail would alone take a tenth of the tiny budget.
    {"align",
     [](const Operands& o) { align(o.context, o.images, o.references, {.preprocessing = {.bin = 4}}); }}};

class PressureTest : public ProcessorTest {
 protected:
  void expect_later_sweeps(const Jobs& jobs, const std::string& policy,
                           const testing::Matcher<double>& share) {
    constexpr std::int64_t budget = 2_MiB;
    const Batch swept = noises(page, 2 * budget / page_bytes, 1);
    for (const auto& [name, job] : jobs) {
      Cache small(
          {.device = device(), .gpu_memory = budget, .policy = policy_named(policy), .log = ignore_warning});
      Context worker(small);
      const Operands operands{worker, to_stack(small, swept), to_stack(small, blob_references(page, 1))};
      EXPECT_THAT(later_upload_shares(small, [&, &run = job] { run(operands); }), Each(share))
          << name << " with the policy '" << policy << "'";
    }
  }

  const Batch inputs = particles(page, 200, 2);
  const Batch references = blob_references(page, 2);
};
IMGCACHE_TEST_ON_EACH_DEVICE(PressureTest);

TEST_P(PressureTest, JobsKeepHalfOfAStackOfTwiceTheBudget) {
  for (const char* policy : {"scan", ""})
    expect_later_sweeps(streaming_jobs, policy, testing::Le(most_that_scan_uploads));
}

TEST_P(PressureTest, AJobsResultsDoNotPushOutItsInput) {
  for (const char* policy : {"scan", ""})
    expect_later_sweeps(mapping_jobs, policy, testing::Le(most_that_scan_uploads));
}

TEST_P(PressureTest, RingAndLruUploadAllOfEachSweep) {
  for (const char* policy : {"ring", "lru"}) expect_later_sweeps(streaming_jobs, policy, testing::Ge(1));
}

/// Searches round differently in batches of other sizes.
constexpr double across_batches = 1e-3;

TEST_P(PressureTest, ResultsSurviveBudgetsFarBelowTheChunksOfOpenStacks) {
  for (const Processor& processor : processors) {
    Cache shrunk({.device = device(), .gpu_memory = 1_GiB, .log = ignore_warning});
    Context worker(shrunk);
    const Stack images = to_stack(shrunk, inputs);
    const Stack partners = to_stack(shrunk, references);
    const Batch expected = processor(worker, images, partners);
    shrunk.set_gpu_memory(512_KiB);
    shrunk.set_host_memory(256_KiB);
    EXPECT_NO_THROW(EXPECT_TRUE(agrees(processor(worker, images, partners), expected, across_batches)))
        << processor.name;
  }
}

class TakenMemoryTest : public PressureTest {
 protected:
  void leave(std::int64_t bytes) { simulator_of(device()).set_capacity(bytes); }
  void TearDown() override { EXPECT_EQ(simulator_of(device()).tally().fault, ""); }
};
IMGCACHE_TEST_ON(TakenMemoryTest, "simulated");

TEST_P(TakenMemoryTest, BeforeAJobChangesNoResult) {
  for (const Processor& processor : processors) {
    SCOPED_TRACE(processor.name);
    leave(1_GiB);
    const Batch expected = processor(context(), stack(inputs), stack(references));
    const Stack images = stack(inputs);
    cache().flush();
    leave(512_KiB);
    EXPECT_NO_THROW(
        EXPECT_TRUE(agrees(processor(context(), images, stack(references)), expected, across_batches)));
  }
}

TEST_P(TakenMemoryTest, DuringAJobChangesNoResult) {
  const Stack images = stack(inputs);
  const Stack partners = stack(references);
  cache().set_gpu_memory(16_MiB);  // several batches, however many threads there are
  const auto expected = align(context(), images, partners);
  std::int64_t taken_at = images.size();
  const auto take = [&](std::int64_t done) {
    if (done == 0) return;
    taken_at = std::min(taken_at, done);
    leave(512_KiB);
  };
  const auto found = align(context(), images, partners, {.progress = take});
  EXPECT_LT(taken_at, images.size());
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].reference, expected[i].reference);
    EXPECT_NEAR(found[i].pose.alpha, expected[i].pose.alpha, 0.05);
    EXPECT_NEAR(found[i].score, expected[i].score, across_batches);
  }
}

TEST_P(TakenMemoryTest, BelowOneImagesWorkFailsUntilItReturns) {
  const Stack images = stack(inputs);
  const Stack partners = stack(references);
  for (const Processor& processor : processors) {
    SCOPED_TRACE(processor.name);
    const Batch expected = processor(context(), images, partners);
    cache().flush();
    leave(page_bytes - 1);
    EXPECT_THAT([&] { processor(context(), images, partners); },
                testing::ThrowsMessage<OutOfMemory>(testing::ContainsRegex("need.* [0-9.]+ KiB")));
    leave(1_GiB);
    EXPECT_TRUE(agrees(processor(context(), images, partners), expected, across_batches));
  }
}

}  // namespace
}  // namespace imgcache::test
