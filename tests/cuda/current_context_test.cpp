// No call changes the caller's current CUDA context, and with it the current device.

#include <cudaTypedefs.h>

#include <imgcache/processors.hpp>

#include "cuda/cuda_fixture.hpp"

namespace imgcache::test {
namespace {

/// Looked up at run time, so that the tests start on a machine without a driver. Asking for CUDA 11's
/// functions keeps their signatures the same with each toolkit.
template <class Pointer>
Pointer driver(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  CUDA_OK(cudaGetDriverEntryPointByVersion(name, &address, 11000, cudaEnableDefault, nullptr));
#else
  CUDA_OK(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr));
#endif
  if (address == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return reinterpret_cast<Pointer>(address);
}

/// Makes each kind of call, and says after each what it was.
void call_everything(const std::function<void(const char*)>& after) {
#define STEP(...) \
  __VA_ARGS__;    \
  after(#__VA_ARGS__)
  {
    STEP(devices());
    STEP(const Device device = Device::cuda());
    STEP(Cache cache({.device = device}));
    STEP(Context context(cache));
    STEP(const Stream urgent(device, Priority::high));
    STEP(Context borrower(cache, Stream::wrap(device, urgent)));
    STEP(Image image = dirty_image(cache, context, 0, page));
    STEP(const Event start = urgent.record());
    STEP(add(borrower, image, 1));
    STEP(EXPECT_EQ(statistics(context, image).minimum, 1));
    STEP(context.acquire(read_texture(image)).release());
    STEP(Image twin = image.clone());
    STEP(const Event end = copy(context, image, twin, {.to = Location::cpu, .after = {start}}));
    STEP(end.done());
    STEP(end.seconds_since(start));
    STEP(urgent.wait(end));
    STEP(urgent.synchronize());
    STEP(image.prefers_gpu());
    STEP(const Stack stack(cache, page, page_ramp(0, 4)));
    STEP(stack.hint(Hint::prefetch));
    STEP(ifft(borrower, fft(borrower, stack)));
    STEP(ccf(context, stack, image, {.texture = true}));
    STEP(footprint(context, stack));
    STEP(ccf_peaks(context, stack, image));
    STEP(align(context, stack, image));
    STEP(Cache other({.device = device, .gpu_memory = 1_MiB}));
    STEP(image.clone(other));
    std::vector<float> buffer(page.size());
    STEP(const PageLock lock(device, buffer));
    STEP(Image view = Image::view_cpu(cache, page, buffer.data()));
    STEP(copy(context, image, view).synchronize());
    STEP(EXPECT_EQ(image.to_vector(), buffer));
    STEP(image.evict());
    STEP(cache.set_host_memory(1));
    STEP(cache.flush());
    STEP(cache.set_gpu_memory(1));
    STEP(EXPECT_THROW(touch(context, image), CacheFull));
  }
#undef STEP
  after("the destructors");
}

class CurrentContextTest : public CudaFixture {
 protected:
  static void expect_kept(CUcontext callers) {
    const auto get = driver<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent");
    const auto set = driver<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent");
    ASSERT_EQ(set(callers), CUDA_SUCCESS);
    EXPECT_NO_THROW(call_everything([&](const char* call) {
      CUcontext current = nullptr;
      EXPECT_EQ(get(&current), CUDA_SUCCESS);
      EXPECT_EQ(current, callers) << "after " << call;
      set(callers);  // so that one run names every call at fault
    }));
    set(nullptr);
  }
};
IMGCACHE_TEST_ON(CurrentContextTest, "cuda");

TEST_P(CurrentContextTest, NoneStaysNone) { expect_kept(nullptr); }

TEST_P(CurrentContextTest, OneOfTheCallersOwnStays) {
  const auto create = driver<CUresult (*)(CUcontext*, unsigned, CUdevice)>("cuCtxCreate");
  const auto destroy = driver<PFN_cuCtxDestroy_v4000>("cuCtxDestroy");
  CUcontext own = nullptr;
  ASSERT_EQ(create(&own, 0, 0), CUDA_SUCCESS);
  expect_kept(own);
  EXPECT_EQ(destroy(own), CUDA_SUCCESS);
}

TEST_P(CurrentContextTest, TheLastDeviceStays) {
  int count = 0;
  CUDA_OK(cudaGetDeviceCount(&count));
  CUDA_OK(cudaSetDevice(count - 1));
  call_everything([&](const char* call) {
    int current = -1;
    CUDA_OK(cudaGetDevice(&current));
    EXPECT_EQ(current, count - 1) << "after " << call;
  });
  CUDA_OK(cudaSetDevice(0));
}

}  // namespace
}  // namespace imgcache::test
