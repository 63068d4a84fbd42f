// The caller's own streams, events and host buffers, as CUDA sees them.

#include <imgcache/processors.hpp>
#include <thread>

#include "cuda/cuda_fixture.hpp"

namespace imgcache::test {
namespace {

using testing::Each;

class CudaStreamsTest : public CudaFixture {
 protected:
  /// Ones on the GPU, after the kernels that the tests use have been loaded.
  Image ones() {
    Image image = Image::on_gpu(context(), {256, 256});
    add(context(), image, 1);
    scale(context(), image, 1);
    context().synchronize();
    return image;
  }
};
IMGCACHE_TEST_ON(CudaStreamsTest, "cuda");

TEST_P(CudaStreamsTest, AWrappedStreamIsNotOwned) {
  const Stream lender(device());
  EXPECT_EQ(Stream::wrap(device(), lender).native(), lender.native());
  CUDA_OK(cudaStreamSynchronize(lender));
}

TEST_P(CudaStreamsTest, AWrappedStreamMayBeDestroyedWithWorkInFlight) {
  Image image = ones();
  cudaStream_t native = nullptr;
  CUDA_OK(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking));
  {
    Context borrower(cache(), Stream::wrap(device(), native));
    ifft(borrower, fft(borrower, image));
    Gate gate(native);
    add(borrower, image, 2);
    const Event end = borrower.stream().record();
    EXPECT_FALSE(end.done()) << "a call waited for the wrapped stream";
    CUDA_OK(cudaStreamDestroy(native));
    const bool destroying_waited = end.done();  // as it does under compute-sanitizer
    scale(context(), image, 5);
    EXPECT_EQ(end.done(), destroying_waited) << "a call waited for the destroyed stream";
    gate.open();
  }
  cache().flush();
  EXPECT_THAT(image.to_vector(), Each(15));
}

TEST_P(CudaStreamsTest, AnImageMadeOnAWrappedStreamOutlivesIt) {
  cudaStream_t native = nullptr;
  CUDA_OK(cudaStreamCreate(&native));
  Context borrower(cache(), Stream::wrap(device(), native));
  const Image spectrum = fft(borrower, Image(cache(), page, page_ramp(0)));
  const Image dropped_unread = Image::on_gpu(borrower, page);
  CUDA_OK(cudaStreamDestroy(native));
  EXPECT_THAT(ifft(context(), spectrum).to_vector(),
              testing::Pointwise(testing::FloatNear(0.01), page_ramp(0)));
}

TEST_P(CudaStreamsTest, DefaultStreamsAreOrderedWithTheOthers) {
  for (cudaStream_t native : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    SCOPED_TRACE(testing::Message() << "stream " << native);
    Image image = ones();
    Context borrower(cache(), Stream::wrap(device(), native));
    Gate gate(native);
    add(borrower, image, 2);
    // The per-thread handle names another stream there.
    std::thread([&] { EXPECT_NO_THROW(scale(context(), image, 5)); }).join();
    gate.open();
    EXPECT_THAT(image.to_vector(), Each(15));
  }
}

TEST_P(CudaStreamsTest, FftsRunOnTheContextsStream) {
  Image image = ones();
  fft(context(), image).to_vector();
  Gate gate(context().stream());
  add(context(), image, 2);
  const Image spectrum = fft(context(), image);
  gate.open();
  EXPECT_FLOAT_EQ(spectrum.read_cpu()[0], 3 * 256 * 256);
}

TEST_P(CudaStreamsTest, PrioritiesReachCuda) {
  int least = 0;
  int greatest = 0;
  CUDA_OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  for (const Priority priority : {Priority::normal, Priority::high}) {
    int found = 1;
    CUDA_OK(cudaStreamGetPriority(Stream(device(), priority), &found));
    EXPECT_EQ(found, priority == Priority::high ? greatest : least);
  }
}

TEST_P(CudaStreamsTest, AnEventIsACudaEvent) {
  const Event start = context().stream().record();
  Gate gate(context().stream());
  const Event end = context().stream().record();
  EXPECT_FALSE(end.done());
  EXPECT_EQ(cudaEventQuery(end.native()), cudaErrorNotReady);
  gate.open();
  const double seconds = end.seconds_since(start);
  float milliseconds = 0;
  CUDA_OK(cudaEventElapsedTime(&milliseconds, start.native(), end.native()));
  EXPECT_FLOAT_EQ(seconds * 1000, milliseconds);
}

cudaMemoryType memory_type(const float* address) {
  cudaPointerAttributes attributes{};
  CUDA_OK(cudaPointerGetAttributes(&attributes, address));
  return attributes.type;
}

TEST_P(CudaStreamsTest, APageLockLastsForItsScope) {
  std::vector<float> buffer(1_MiB);
  {
    const PageLock lock(device(), buffer);
    EXPECT_THROW((void)PageLock(device(), buffer), DeviceError);
    EXPECT_EQ(memory_type(&buffer.front()), cudaMemoryTypeHost);
    EXPECT_EQ(memory_type(&buffer.back()), cudaMemoryTypeHost);
  }
  EXPECT_EQ(memory_type(buffer.data()), cudaMemoryTypeUnregistered);
}

TEST_P(CudaStreamsTest, ACopyToALockedBufferDoesNotWait) {
  const Image image = ones();
  std::vector<float> buffer(image.shape().size());
  const PageLock lock(device(), buffer);
  Image view = Image::view_cpu(cache(), image.shape(), buffer.data());
  Gate gate(context().stream());
  const Event end = copy(context(), image, view);
  EXPECT_FALSE(end.done());
  gate.open();
  end.synchronize();
  EXPECT_THAT(buffer, Each(1));
}

}  // namespace
}  // namespace imgcache::test
