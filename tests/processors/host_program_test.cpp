// The library in a program that forks, that has a limit on memory, or that plans transforms of its own.

#include <fftw3.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <imgcache/processors.hpp>
#include <random>
#include <thread>

#include "support/files.hpp"

namespace imgcache::test {
namespace {

using namespace literals;

constexpr Shape host_box{32, 32};

std::vector<float> random_pixels(std::int64_t images) {
  std::mt19937 random(1);
  std::vector<float> pixels(images * host_box.size());
  for (float& pixel : pixels) pixel = std::normal_distribution<float>()(random);
  return pixels;
}

/// The child ends as a program does, with its exit handlers.
void in_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);  // a hang becomes a failure
    try {
      work();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

void align_in_new_cache() {
  Cache cache({.device = Device::cpu(), .threads = 3});
  Context context(cache);
  const Stack images(cache, host_box, random_pixels(4));
  EXPECT_EQ(align(context, images, images, {.max_shift = 2})[3].reference, 3);
}

TEST(HostProgramTest, AChildCannotUseWhatItInheritsAndEndsItQuietly) {
  const TemporaryFolder folder;
  const std::vector<float> pixels = random_pixels(600);
  // Most pixels are in the spill file, and all threads have started.
  std::optional<Cache> cache(
      CacheOptions{.device = Device::cpu(), .gpu_memory = 1_MiB, .host_memory = 256_KiB, .threads = 3});
  std::optional<Context> context(*cache);
  std::optional<Stack> stack(std::in_place, *cache, host_box, pixels);
  std::optional<Image> image(ccf(*context, *stack)[0]);
  auto guard = std::make_optional(image->read_cpu());
  std::vector<StackWriter> writers;
  const std::vector<std::string> names = {"a.mrcs", "a.hdf", "a.h5", "a.tif"};
  for (const std::string& name : names) writers.emplace_back(folder / name).append(stack->slice(0, 300));

  in_child([&] {
    const std::vector<std::function<void()>> uses = {[&] { stack->to_vector(); },
                                                     [&] { image->to_vector(); },
                                                     [&] { image->clone(); },
                                                     [&] { ccf(*context, *stack); },
                                                     [&] { Image(*cache, host_box).shape(); },
                                                     [&] { Context(*cache).device(); },
                                                     [&] { cache->flush(); },
                                                     [&] { cache->counters(); },
                                                     [&] { context->synchronize(); },
                                                     [&] { writers[0].append(*stack); },
                                                     [&] { writers[1].commit(); }};
    for (const auto& use : uses)
      EXPECT_THAT(use, testing::ThrowsMessage<Error>(testing::HasSubstr("forked")));
    writers.clear();
    guard.reset();
    image.reset();
    stack.reset();
    context.reset();
    cache.reset();
    align_in_new_cache();
  });

  for (std::size_t i = 0; i < names.size(); ++i) {
    writers[i].append(stack->slice(300, 600));
    writers[i].commit();
    EXPECT_TRUE(open_stack(*cache, folder / names[i]).to_vector() == pixels) << names[i];
  }
}

TEST(HostProgramTest, AChildWorksWhateverTheParentsOtherThreadsWereDoing) {
  const TemporaryFolder folder;
  const std::vector<float> pixels = random_pixels(8);
  const auto read_file = [&] {
    Cache cache({.device = Device::cpu()});
    EXPECT_TRUE(open_stack(cache, folder / "a.hdf").to_vector() == pixels);
  };
  Cache cache({.device = Device::cpu()});
  write_stack(Stack(cache, host_box, pixels), folder / "a.hdf");
  read_file();
  align_in_new_cache();
  const auto repeat = [](const std::stop_token& stop, const std::function<void()>& work) {
    while (!stop.stop_requested()) work();
  };
  const std::jthread reader(repeat, read_file);
  const std::jthread aligner(repeat, align_in_new_cache);
  for (int child = 0; child < 8; ++child) {
    in_child([&] {
      read_file();
      align_in_new_cache();
    });
  }
}

TEST(HostProgramTest, TheHostMayPlanOnAnotherThread) {
  const std::jthread host([](const std::stop_token& stop) {
    std::vector<float> reals(1024);
    std::vector<fftwf_complex> spectrum(1024);
    for (int turn = 0; !stop.stop_requested(); ++turn)
      fftwf_destroy_plan(
          fftwf_plan_dft_r2c_1d(30 + turn % 900, reals.data(), spectrum.data(), FFTW_ESTIMATE));
  });
  Cache cache({.device = Device::cpu()});
  Context context(cache);
  for (std::int64_t length = 30; length < 300; ++length) {
    const Image ones(cache, {length}, std::vector<float>(length, 1));
    EXPECT_NEAR(ifft(context, fft(context, ones)).to_vector().back(), 1, 1e-4);
  }
}

TEST(HostProgramTest, ALimitOnMemoryGivesTheResultOrAnError) {
  for (const std::int64_t room : {40_MiB, 120_MiB, 300_MiB, 1_GiB}) {
    in_child([&] {
      std::int64_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const auto bytes = static_cast<rlim_t>(pages * sysconf(_SC_PAGESIZE) + room);
      const rlimit limit{bytes, bytes};
      ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
      const Cache cache({.device = Device::cpu()});
      EXPECT_LT(cache.gpu_memory() + cache.host_memory(), room);
      try {
        align_in_new_cache();
      } catch (const OutOfMemory& error) {
        EXPECT_LT(room, 1_GiB) << error.what();
      }
    });
  }
}

}  // namespace
}  // namespace imgcache::test
