// cuRAND fills a cached image, and cuBLAS reads it. A library needs only the context's stream and a guard's
// pointer: cuDNN, nvJPEG and the like work in the same way.

#include <cublas_v2.h>
#include <curand.h>

#include <cmath>
#include <cstdio>
#include <imgcache/imgcache.hpp>
#include <stdexcept>
#include <string>

namespace {

/// Both libraries return 0 for success.
void check(int status) {
  if (status != 0) throw std::runtime_error("a CUDA library failed with status " + std::to_string(status));
}

}  // namespace

int main() try {
  imgcache::Cache cache({.device = imgcache::Device::cuda()});
  imgcache::Context context(cache);

  curandGenerator_t generator = nullptr;
  check(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  check(curandSetStream(generator, context.stream()));
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  check(cublasSetStream(blas, context.stream()));

  const imgcache::Image noise(cache, {512, 512});
  {
    const auto out = context.acquire(overwrite_gpu(noise));
    check(curandGenerateNormal(generator, out.data(), out.size(), 0, 1));
  }
  noise.evict();  // as if other images needed the room: this waits for cuRAND, and downloads

  float norm = 0;
  {
    const auto in = context.acquire(read_gpu(noise));  // uploads again
    check(cublasSnrm2(blas, static_cast<int>(in.size()), in.data(), 1, &norm));
  }
  check(cublasDestroy(blas));
  check(curandDestroyGenerator(generator));

  double squares = 0;
  for (const double pixel : noise.to_vector()) squares += pixel * pixel;
  const double expected = std::sqrt(squares);
  std::printf("the norm is %g by cuBLAS and %g on the host; unit noise has about 512\n", norm, expected);
  return std::abs(norm / expected - 1) < 1e-4 && std::abs(expected / 512 - 1) < 0.01 ? 0 : 1;
} catch (const imgcache::DeviceUnavailable& error) {
  std::puts(error.what());
  return 77;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
