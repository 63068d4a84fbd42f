// cuFFT and cuBLASLt are loaded late, so they shut down before a program's static objects do.

#include <cstdlib>
#include <imgcache/processors.hpp>
#include <numeric>

#include "cuda/cuda_fixture.hpp"

namespace imgcache::test {
namespace {

[[noreturn]] void work_with_static_objects_and_exit() {
  static Cache cache({.device = Device::cuda()});
  static Context context(cache);
  std::vector<float> pixels(std::size_t{47} * 47);
  std::iota(pixels.begin(), pixels.end(), 0.0F);
  static const Image image(cache, {47, 47}, pixels);
  fft(context, image).to_vector();
  std::exit(align(context, image, Stack(image)).status == Status::ok ? 0 : 1);
}

class ExitTest : public CudaFixture {};
IMGCACHE_TEST_ON(ExitTest, "cuda");

TEST_P(ExitTest, AStaticContextEndsCleanly) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(work_with_static_objects_and_exit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace imgcache::test
