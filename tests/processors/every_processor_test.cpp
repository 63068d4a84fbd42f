// What holds for all processors: how they treat batches, and what they ask of the cache.

#include "processor_list.hpp"

namespace imgcache::test {
namespace {

/// An odd area, so that every second image of a stack is not aligned for vector loads.
constexpr Shape odd{27, 25};

class EveryProcessor : public ProcessorTest {
 protected:
  /// Compares results in a cache with these options with those in the ample cache.
  void compare(CacheOptions options, const Batch& images, const Batch& references,
               const std::vector<Processor>& chosen = processors, double share = tolerance) {
    options.device = device();
    Cache other(options);
    Context other_context(other);
    const Stack ours = stack(images), theirs = to_stack(other, images);
    for (const Processor& processor : chosen) {
      SCOPED_TRACE(processor.name);
      EXPECT_NO_THROW(EXPECT_TRUE(agrees(processor(other_context, theirs, to_stack(other, references)),
                                         processor(context(), ours, stack(references)), share)));
      EXPECT_LE(other.counters().peak_bytes, other.gpu_memory());
    }
    EXPECT_TRUE(agrees(theirs, to_batch(ours), 0));
  }

  const Batch few_ = particles(odd, 5, 2);
  const Batch references_ = blob_references(odd, 2);
};

TEST_P(EveryProcessor, GivesSlicesAtOddPositionsTheResultsOfTheWhole) {
  const Stack images = stack(few_);
  const Stack references = stack({few_[0], references_[0], references_[1]}).slice(1, 3);
  for (const Processor& processor : processors) {
    const Batch whole = processor(context(), images, stack(references_));
    for (auto [first, last] : {std::pair{1, 4}, {3, 4}, {2, 5}}) {
      EXPECT_TRUE(agrees(processor(context(), images.slice(first, last), references),
                         Batch(whole.begin() + first, whole.begin() + last)))
          << processor.name << " from " << first;
    }
  }
}

TEST_P(EveryProcessor, GivesNarrowPixelsTheResultsOfFloats) {
  const auto both_ways = [&](const Batch& images) {
    std::vector<float> floats = stack(images).to_vector();
    for (float& pixel : floats) pixel = std::round(100 * pixel);
    const std::vector<std::int16_t> whole(floats.begin(), floats.end());
    return std::pair(Stack(cache(), odd, std::as_bytes(std::span(whole)), PixelType::int16),
                     Stack(cache(), odd, floats));
  };
  const auto [narrow, wide] = both_ways(few_);
  const auto [narrow_references, wide_references] = both_ways(references_);
  for (const Processor& processor : processors) {
    EXPECT_TRUE(agrees(processor(context(), narrow.slice(1, 5), narrow_references),
                       processor(context(), wide.slice(1, 5), wide_references), 0))
        << processor.name;
  }
  EXPECT_EQ(narrow.stored_type(), PixelType::int16);
}

TEST_P(EveryProcessor, GivesNothingForAnEmptyStack) {
  for (const Processor& processor : processors) {
    for (const Stack& none : {Stack(cache(), odd, 0), stack(few_).slice(2, 2)}) {
      EXPECT_TRUE(processor(context(), none, stack(references_)).empty()) << processor.name;
    }
  }
}

TEST_P(EveryProcessor, KeepsABadImageFromHarmingItsNeighbours) {
  for (Shape shape : {odd, {32, 32}}) {
    const Batch clean = particles(shape, 7, 2);
    const Stack references = stack(blob_references(shape, 2));
    Batch mixed = clean;
    mixed[1] = Pixels(shape, not_a_number);
    mixed[2] = Pixels(shape);
    mixed[4] = spoilt(clean[4], infinity);
    for (const Processor& processor : processors) {
      const Batch found = processor(context(), stack(mixed), references);
      const Batch expected = processor(context(), stack(clean), references);
      for (int i : {0, 3, 5, 6}) EXPECT_TRUE(agrees(found.at(i), expected[i])) << processor.name << " " << i;
    }
  }
}

TEST_P(EveryProcessor, RefusesImagesOfAnotherCache) {
  Cache other({.device = device(), .gpu_memory = 16_MiB});
  for (const Processor& processor : processors) {
    EXPECT_INVALID(processor(context(), to_stack(other, few_), stack(references_))) << processor.name;
  }
  for (const Processor& search : searches) {
    EXPECT_INVALID(search(context(), stack(few_), to_stack(other, references_))) << search.name;
  }
  Image ours = image(few_[0]);
  const Image theirs = to_image(other, few_[1]);
  EXPECT_INVALID(ccf(context(), ours, theirs));
  EXPECT_INVALID(ccfx(context(), ours, theirs));
  EXPECT_INVALID(insert_clip(context(), ours, theirs, {}));

  Context other_context(other);
  footprint(other_context, theirs);
  EXPECT_INVALID(footprint(context(), theirs)) << "though it is remembered there";
}

TEST_P(EveryProcessor, LeavesImagesOnTheDeviceAndUploadsThemOnce) {
  const Stack images = stack(few_), references = stack(references_);
  edge_mean(context(), images);
  edge_mean(context(), references);
  for (const Processor& processor : processors) {
    SCOPED_TRACE(processor.name);
    const Counters before = cache().counters();
    const Result result = processor.run({context(), images, references});
    if (const Stack* made = std::get_if<Stack>(&result)) {
      EXPECT_TRUE((*made)[4].currency() == Currency{.gpu_rw = true});
      EXPECT_EQ(cache().counters().bytes_downloaded, before.bytes_downloaded);
    }
    EXPECT_EQ(cache().counters().bytes_uploaded, before.bytes_uploaded);
  }
}

TEST_P(EveryProcessor, GivesBackAllItsMemory) {
  for (const Processor& processor : processors) {
    {
      Context brief(cache());
      processor(brief, stack(few_), stack(references_));
    }
    EXPECT_EQ(cache().counters().used_slots, 0) << processor.name;
  }
}

TEST_P(EveryProcessor, WorksThroughAStackOfTenTimesTheBudget) {
  const std::int64_t budget = 256_KiB;
  compare({.gpu_memory = budget}, particles(odd, 10 * budget / (4 * odd.size()) + 1, 2), references_);
}

TEST_P(EveryProcessor, SearchesMoreReferencesThanFit) {
  const std::int64_t budget = 256_KiB, count = 2 * budget / (4 * odd.size());
  Batch references = blob_references(odd, count);
  references[1] = references[count - 2] = Pixels(odd);
  const Batch images = {with_noise(references[0], 0.1, 1), with_noise(references[count / 2], 0.1, 2),
                        with_noise(oracle::transform(references.back(), {8, 1, -1}), 0.1, 3)};
  compare({.gpu_memory = budget}, images, references, searches);
  compare({.gpu_memory = budget, .slots = 3}, images, references, searches);
}

TEST_P(EveryProcessor, NeedsFewSlots) {
  for (std::int64_t slots : {3, 4}) {
    SCOPED_TRACE(testing::Message() << slots << " slots");
    compare({.gpu_memory = 64_MiB, .slots = slots}, few_, references_);
    compare({.gpu_memory = 256_KiB, .slots = slots}, particles(odd, 60, 2), references_);
  }
}

TEST_P(EveryProcessor, GivesTheSameBitsWithAnyNumberOfThreads) {
  for (int threads : {1, 3, 7}) {
    SCOPED_TRACE(testing::Message() << threads << " threads");
    compare({.gpu_memory = cache().gpu_memory(), .threads = threads}, particles(odd, 23, 2), references_,
            processors, 0);
  }
}

TEST_P(EveryProcessor, ThrowsCacheFullIfOneImageDoesNotFitAndLosesNothing) {
  Cache tiny({.device = device(), .gpu_memory = 2_KiB});
  Context tiny_context(tiny);
  const Stack images = to_stack(tiny, few_), references = to_stack(tiny, references_);
  const Pixels line = noise({16}, 1);
  const Image only_on_device = clip(tiny_context, to_image(tiny, line), line.shape);
  for (const Processor& processor : processors) {
    EXPECT_THROW(processor(tiny_context, images, references), CacheFull) << processor.name;
  }
  EXPECT_TRUE(agrees(images, few_));
  EXPECT_TRUE(agrees(references, references_));
  EXPECT_TRUE(agrees(column_sum(tiny_context, only_on_device), line));
  EXPECT_LE(tiny.counters().peak_bytes, tiny.gpu_memory());
}

TEST_P(EveryProcessor, KeepsNothingFromACallWithAnotherSize) {
  for (const Processor& processor : processors) {
    for (Shape shape : {Shape{64, 20}, {65, 20}}) {
      const Batch images = particles(shape, 2, 2), references = blob_references(shape, 2);
      Context fresh(cache());
      EXPECT_TRUE(agrees(processor(context(), stack(images), stack(references)),
                         processor(fresh, stack(images), stack(references))))
          << processor.name;
    }
  }
}

TEST_P(EveryProcessor, AgreesWithAnotherDeviceUsedInTurn) {
  Cache other({.device = device().kind() == DeviceKind::cpu ? Device::simulated() : Device::cpu()});
  Context other_context(other);
  for (const Processor& processor : processors) {
    EXPECT_TRUE(agrees(processor(context(), stack(few_), stack(references_)),
                       processor(other_context, to_stack(other, few_), to_stack(other, references_))))
        << processor.name;
  }
}

TEST_P(EveryProcessor, SeesChangesToItsOperands) {
  for (const Processor& processor : processors) {
    Stack images = stack(few_), references = stack(references_);
    processor(context(), images, references);
    images.set(1, image(few_[4]));
    references.set(0, image(blobs(odd, 5)));
    EXPECT_TRUE(agrees(processor(context(), images, references),
                       processor(context(), stack(to_batch(images)), stack(to_batch(references)))))
        << processor.name;
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(EveryProcessor);

}  // namespace
}  // namespace imgcache::test
