#include <future>
#include <latch>

#include "cache/cache_fixture.hpp"
#include "cache/memory.hpp"
#include "evidence/dice.hpp"
#include "evidence/extensions.hpp"
#include "evidence/lane.hpp"

namespace imgcache::test {
namespace {

constexpr int thread_count = 16;
constexpr int steps_per_thread = 250;
constexpr int shared_count = 12;
constexpr int file_images = 16;

// The smallest image that the cache page-locks.
constexpr Shape page{32, 32};
constexpr std::int64_t page_bytes = 4096;
Pixels page_ramp(float start) { return ramp(start, page.size()); }

/// What the threads share. Each image is a ramp whose start counts the increments made to it.
struct Commons {
  Commons(const Device& device, const std::shared_ptr<EvictionPolicy>& policy)
      : cache({.device = device,
               .gpu_memory = 10 * page_bytes,
               .slots = 8,
               .policy = policy,
               .host_memory = 8 * page_bytes,
               .threads = 2,
               .on_spill = [this](const Spill& /*spill*/) { spills_seen = cache.counters().spills; },
               .log = [this](const std::string& /*line*/) { ++warnings; },
               .trace_length = 16}) {
    for (int i = 0; i < shared_count; ++i) images.emplace_back(cache, page, page_ramp(0));
  }

  std::atomic<std::int64_t> spills_seen = 0;
  std::atomic<int> warnings = 0;
  Tripwire reads;
  Cache cache;
  Stack file = open_ramp_file(cache, page, file_images, reads);
  Stack rows{cache, page, thread_count};  ///< an image for each thread
  std::vector<Image> images;
  std::array<std::atomic<int>, shared_count> increments{};
};

void expect_some_ramp(const Pixels& pixels) { expect_pixels(pixels, page_ramp(pixels.at(0))); }

class Worker {
 public:
  Worker(Commons& commons, int number)
      : commons_(commons),
        number_(number),
        dice_(number),
        lane_(commons.cache, Priority::normal, number % 4 == 0) {}

  void step() {
    using Step = void (Worker::*)();
    (this->*dice_.one_of<Step>({&Worker::increment, &Worker::increment_two, &Worker::read_shared,
                                &Worker::nest_guards, &Worker::use_own, &Worker::copy_shared,
                                &Worker::sweep_file, &Worker::manage}))();
  }

 private:
  Place any_place() { return dice_.one_of({Place::cpu, Place::gpu, Place::texture}); }

  void increment() {
    const std::int64_t i = dice_.below(shared_count);
    add(lane_.context(), commons_.images[i], 1);
    ++commons_.increments[i];
  }

  /// Other threads ask for the same two the other way round.
  void increment_two() {
    const std::int64_t i = dice_.below(shared_count);
    const std::int64_t j = (i + dice_.between(1, shared_count - 1)) % shared_count;
    auto [first, second] =
        lane_.context().acquire(modify_cpu(commons_.images[i]), modify_gpu(commons_.images[j]));
    for (float& pixel : first) ++pixel;
    lane_.write(second.data(), page_ramp(device_pixels(lane_.context(), second)[0] + 1));
    ++commons_.increments[i];
    ++commons_.increments[j];
  }

  void read_shared() {
    const Image& image = dice_.pick(commons_.images);
    expect_some_ramp(dice_.one_in(2) ? image.to_vector() : image.clone().to_vector());
  }

  /// A thread that holds a guard is refused where waiting could deadlock. Its image stays as it is.
  void nest_guards() {
    const auto outer = lane_.context().acquire(read_gpu(dice_.pick(commons_.images)));
    const Pixels pixels = device_pixels(lane_.context(), outer);
    try {
      increment();
    } catch (const Busy&) {
    } catch (const CacheFull&) {
    }
    std::this_thread::yield();
    expect_some_ramp(pixels);
    expect_pixels(device_pixels(lane_.context(), outer), pixels);
  }

  void use_own() {
    const Stack own = commons_.rows.slice(number_, number_ + 1);
    lane_.expect(lane_.acquire(own[0], any_place(), Access::read), own_pixels_);
    own_pixels_ = page_ramp(static_cast<float>(dice_.below(1000)));
    lane_.write(lane_.acquire(own, dice_.one_of({Place::cpu, Place::gpu}), Access::overwrite), own_pixels_);
  }

  void copy_shared() {
    Image target(commons_.cache, page);
    const Event end = copy(lane_.context(), dice_.pick(commons_.images), target,
                           {.to = dice_.one_of({Location::cpu, Location::gpu, Location::texture})});
    if (dice_.one_in(2)) expect_some_ramp(target.to_vector());  // or else it dies with the copy in flight
  }

  void sweep_file() {
    const std::int64_t first = dice_.below(file_images - 3);
    commons_.file.slice(first, first + 3).for_each_batch([&](const Stack& batch, std::int64_t position) {
      lane_.expect(lane_.acquire(batch, Place::gpu, Access::read),
                   ramp(static_cast<float>((first + position) * page.size()), batch.size() * page.size()));
    });
  }

  void manage() {
    Cache& cache = commons_.cache;
    dice_.pick(commons_.images)
        .hint(dice_.one_of({Hint::prefetch, Hint::keep_resident, Hint::will_not_need, Hint::normal}));
    if (dice_.one_in(4)) cache.set_gpu_memory(dice_.between(6, 10) * page_bytes);
    if (dice_.one_in(4)) cache.set_slots(dice_.between(3, 10));
    if (dice_.one_in(4)) cache.set_host_memory(dice_.between(4, 12) * page_bytes);
    if (dice_.one_in(20)) cache.flush();
    EXPECT_FALSE(cache.dump().empty());
    EXPECT_LE(cache.trace().size(), 16);
  }

  Commons& commons_;
  int number_;
  Dice dice_;
  Lane lane_;
  Pixels own_pixels_ = Pixels(page.size());
};

/// Deadlocked threads cannot be joined, so a deadlock ends the program.
void run_threads(const std::function<void(int)>& work) {
  std::latch start(thread_count);
  std::vector<std::future<void>> threads;
  for (int number = 0; number < thread_count; ++number) {
    threads.push_back(std::async(std::launch::async, [&, number] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(number));
    }));
  }
  for (const auto& thread : threads) {
    if (thread.wait_for(std::chrono::minutes(2)) == std::future_status::ready) continue;
    ADD_FAILURE() << "deadlock";
    std::abort();
  }
}

class ThreadsTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(ThreadsTest);

TEST_P(ThreadsTest, SixteenShareACacheUnderPressure) {
  for (const auto& policy : {std::shared_ptr<EvictionPolicy>(), make_policy("lru")}) {
    Commons commons(device(), policy);
    run_threads([&](int number) {
      Worker worker(commons, number);
      for (int step = 0; step < steps_per_thread; ++step) worker.step();
    });
    for (int i = 0; i < shared_count; ++i)
      expect_pixels(commons.images[i].to_vector(), page_ramp(static_cast<float>(commons.increments[i])));
    EXPECT_GT(commons.spills_seen, steps_per_thread);
    EXPECT_GT(commons.cache.counters().bytes_written_to_disk, 0);
    EXPECT_LE(commons.cache.counters().peak_bytes, 10 * page_bytes);
    EXPECT_LE(commons.warnings, 1);
  }
  if (device().kind() == DeviceKind::simulated) {
    EXPECT_EQ(simulator_of(device()).tally().live_bytes, 0);
  }
}

// The fixture fails if the simulated device sees a free that may overtake the read.
TEST_P(ThreadsTest, AFreeWaitsForTheLaterOfTwoReadersThatEndOutOfOrder) {
  Cache cache({.device = device()});
  Context readers(cache);
  Context other(cache);
  detail::Queue& queue = queue_of(readers);
  detail::DeviceMemory memory(queue, page_bytes, queue.shared_from_this());
  const detail::Fence earlier = queue.fence();
  queue.mark();
  queue.declare_use(memory.data(), false);
  const detail::Fence later = queue.fence();
  memory.fences.note(later, false);
  memory.fences.note(earlier, false);
  memory.free_on(&queue_of(other));
  EXPECT_NO_THROW(other.synchronize());
}

TEST_P(ThreadsTest, OneDestroysTheCacheWhileTheOthersUseItsImages) {
  std::optional<Cache> cache(std::in_place, CacheOptions{.device = device(),
                                                         .slots = 8,
                                                         .host_memory = 4 * page_bytes,
                                                         .on_spill = [](const Spill& /*spill*/) {},
                                                         .log = [](const std::string& /*line*/) {}});
  std::vector<Context> contexts;
  std::vector<Image> images;
  for (int i = 0; i < thread_count; ++i) {
    contexts.emplace_back(*cache);
    images.emplace_back(*cache, page, page_ramp(0));
  }
  constexpr int rounds = 4 * thread_count;
  run_threads([&](int number) {
    for (int round = 0; round < rounds; ++round) {
      if (number == 0 && round == rounds / 4) cache.reset();
      Image& image = images[(number + round) % thread_count];
      image.hint(Hint::prefetch);
      touch(contexts[number], image);
      add(contexts[number], image, 1);
    }
  });
  for (const Image& image : images) expect_pixels(image.to_vector(), page_ramp(rounds));
}

}  // namespace
}  // namespace imgcache::test
