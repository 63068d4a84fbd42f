#pragma once

#include <cuda_runtime_api.h>

#include <future>

#include "cache/ramps.hpp"

namespace imgcache::test {

inline void check_status(cudaError_t status, const std::string& call) {
  if (status != cudaSuccess) throw std::runtime_error(call + ": " + cudaGetErrorName(status));
}
#define CUDA_OK(call) imgcache::test::check_status(call, #call)

class CudaFixture : public OnEachDevice {
 protected:
  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaSuccess");
    EXPECT_STREQ(cudaGetErrorName(cudaDeviceSynchronize()), "cudaSuccess");
  }
};

/// Holds back a stream's later work until it is opened. It gives up after a while, so that a call which
/// should not wait fails its test and does not hang. Loading a kernel may wait, so run each once before.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) {
    const auto wait = [](void* opened) {
      const std::unique_ptr<std::future<void>> owned(static_cast<std::future<void>*>(opened));
      owned->wait_for(std::chrono::seconds(3));
    };
    CUDA_OK(cudaLaunchHostFunc(stream, wait, new std::future<void>(opened_.get_future())));
  }

  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;
};

}  // namespace imgcache::test
