// What a careful CUDA programmer gets from cuFFT alone, and the card's ceilings.
// Build: nvcc -O3 -std=c++20 -arch=native cufft_baseline.cu -lcufft -o cufft_baseline
// Usage: cufft_baseline [BOX...] [--no-searches BOX...]
// Prints one JSON line a workload. Chunked workloads report their best chunk size.
#include <cuda_runtime.h>
#include <cufft.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call)                                                    \
  if (int status = static_cast<int>(call)) {                           \
    std::fprintf(stderr, "%s failed with status %d\n", #call, status); \
    std::exit(1);                                                      \
  }

template <class Work>
double median_seconds(Work work, int repeats = 5) {
  std::vector<double> times;
  for (int i = 0; i <= repeats; ++i) {
    auto start = std::chrono::steady_clock::now();
    work();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin() + 1, times.end());  // the first run is the warm-up
  return times[1 + repeats / 2];
}

void report(const char* workload, int box, double rate, const char* unit) {
  std::printf("{\"peer\": \"cufft\", \"workload\": \"%s\", \"box\": %d, \"rate\": %.4g, \"unit\": \"%s\"}\n",
              workload, box, rate, unit);
}

__global__ void fill_noise(float* data, size_t count) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  unsigned h = unsigned(i) * 2654435761u;
  h = (h ^ (h >> 15)) * 2246822519u;
  if (i < count) data[i] = float(h ^ (h >> 13)) / 4294967296.0f - 0.5f;
}

// out[image, reference] = images[image] * conj(references[reference])
__global__ void multiply_conjugate(const float2* images, const float2* references, float2* out, int bins) {
  const float2* a = images + size_t(blockIdx.x) * bins;
  const float2* b = references + size_t(blockIdx.y) * bins;
  out += (size_t(blockIdx.x) * gridDim.y + blockIdx.y) * bins;
  for (int i = threadIdx.x; i < bins; i += blockDim.x) {
    float2 p = a[i], q = b[i];
    out[i] = make_float2(p.x * q.x + p.y * q.y, p.y * q.x - p.x * q.y);
  }
}

// Spectra that are shared among many blocks each.
__global__ void multiply_large(float2* spectra, const float2* reference, size_t bins) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= bins) return;
  float2 p = spectra[blockIdx.y * bins + i], q = reference[i];
  spectra[blockIdx.y * bins + i] = make_float2(p.x * q.x + p.y * q.y, p.y * q.x - p.x * q.y);
}

// One warp a map: the largest value within max_shift of the origin, and where it is.
__global__ void window_peak(const float* maps, int box, int max_shift, float2* peaks) {
  const float* map = maps + size_t(blockIdx.x) * box * box;
  int width = 2 * max_shift + 1;
  float best = -INFINITY;
  int where = 0;
  for (int i = threadIdx.x; i < width * width; i += 32) {
    float value = map[(i / width - max_shift + box) % box * box + (i % width - max_shift + box) % box];
    if (value > best) best = value, where = i;
  }
  for (int step = 16; step; step /= 2) {
    float value = __shfl_down_sync(~0u, best, step);
    int index = __shfl_down_sync(~0u, where, step);
    if (value > best) best = value, where = index;
  }
  if (threadIdx.x == 0) peaks[blockIdx.x] = make_float2(best, float(where));
}

template <class T>
struct Buffer {
  T* data;
  explicit Buffer(size_t count) { CHECK(cudaMalloc(&data, count * sizeof(T))); }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data); }
};

struct Plan {
  cufftHandle handle;
  Plan(std::vector<int> size, cufftType type, int batch) {
    CHECK(cufftPlanMany(&handle, int(size.size()), size.data(), nullptr, 1, 0, nullptr, 1, 0, type, batch));
  }
  Plan(int box, cufftType type, int batch) : Plan({box, box}, type, batch) {}
  Plan(const Plan&) = delete;
  ~Plan() { cufftDestroy(handle); }
};

void ceilings() {
  const size_t bytes = size_t(1) << 30;
  Buffer<char> a(bytes), b(bytes);
  char* pinned;
  CHECK(cudaMallocHost(&pinned, bytes));
  std::vector<char> pageable(bytes, 1);
  auto rate = [&](void* to, const void* from) {
    return bytes / 1e9 / median_seconds([&] { CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); });
  };
  report("device_copy", 0, 2 * rate(a.data, b.data), "GB/s read+written");
  report("upload_pinned", 0, rate(a.data, pinned), "GB/s");
  report("download_pinned", 0, rate(pinned, a.data), "GB/s");
  report("upload_pageable", 0, rate(a.data, pageable.data()), "GB/s");
  CHECK(cudaFreeHost(pinned));
}

void correlation(int box, bool searches) {
  const int count = 16384, pair_images = 4096, references = 256, max_shift = box / 8;
  const size_t pixels = size_t(box) * box, bins = size_t(box) * (box / 2 + 1);
  Buffer<float> images(count * pixels), maps(count * pixels);
  Buffer<float2> spectra(count * bins), products(count * bins), reference_spectra(references * bins);
  Buffer<float2> peaks(size_t(pair_images) * references);
  fill_noise<<<(count * pixels + 255) / 256, 256>>>(images.data, count * pixels);
  Plan forward_references(box, CUFFT_R2C, references), forward_images(box, CUFFT_R2C, pair_images);
  CHECK(cufftExecR2C(forward_references.handle, images.data, reference_spectra.data));

  double best = 0;
  for (int chunk : {64, 256, 1024, 4096}) {
    Plan forward(box, CUFFT_R2C, chunk), inverse(box, CUFFT_C2R, chunk);
    best = std::max(best, count / median_seconds([&] {
                            for (int first = 0; first < count; first += chunk) {
                              CHECK(cufftExecR2C(forward.handle, images.data + first * pixels, spectra.data));
                              multiply_conjugate<<<chunk, 256>>>(spectra.data, reference_spectra.data,
                                                                 spectra.data, bins);
                              CHECK(cufftExecC2R(inverse.handle, spectra.data, maps.data + first * pixels));
                            }
                          }));
  }
  report("maps", box, best, "images/s");

  best = 0;
  for (int chunk : {1, 4, 32}) {
    if (!searches) break;
    Plan inverse(box, CUFFT_C2R, chunk * references);
    best = std::max(best, double(pair_images) * references /
                              median_seconds(
                                  [&] {
                                    CHECK(cufftExecR2C(forward_images.handle, images.data, spectra.data));
                                    for (int first = 0; first < pair_images; first += chunk) {
                                      multiply_conjugate<<<dim3(chunk, references), 256>>>(
                                          spectra.data + first * bins, reference_spectra.data, products.data,
                                          bins);
                                      CHECK(cufftExecC2R(inverse.handle, products.data, maps.data));
                                      window_peak<<<chunk * references, 32>>>(
                                          maps.data, box, max_shift, peaks.data + first * references);
                                    }
                                  },
                                  3));
  }
  if (searches) report("peaks", box, best, "pairs/s");

  // One image a call, with the plans and the temporaries made once.
  Plan forward(box, CUFFT_R2C, 1), inverse(box, CUFFT_C2R, 1);
  Buffer<float2> a(bins), b(bins);
  const int calls = 500;
  const auto one_by_one = [&] {
    for (int i = 0; i < calls; ++i) {
      CHECK(cufftExecR2C(forward.handle, images.data + (i + 1) * (pixels + pixels % 2), a.data));
      CHECK(cufftExecR2C(forward.handle, images.data, b.data));
      multiply_large<<<(bins + 255) / 256, 256>>>(a.data, b.data, bins);
      CHECK(cufftExecC2R(inverse.handle, a.data, maps.data));
    }
  };
  report("single", box, calls / median_seconds(one_by_one, 3), "calls/s");
}

// Maps of about 4 GiB of large images.
void large_maps(const char* workload, std::vector<int> size) {
  size_t pixels = 1;
  for (int length : size) pixels *= length;
  const size_t bins = pixels / size.back() * (size.back() / 2 + 1);
  const int count = int((size_t(1) << 30) / pixels);
  Buffer<float> images(count * pixels), maps(count * pixels);
  Buffer<float2> reference(bins);
  fill_noise<<<(count * pixels + 255) / 256, 256>>>(images.data, count * pixels);
  CHECK(cufftExecR2C(Plan(size, CUFFT_R2C, 1).handle, images.data, reference.data));
  double best = 0;
  for (int chunk : {1, 4, 16, 256}) {
    if (count % chunk != 0) continue;
    Buffer<float2> spectra(chunk * bins);
    Plan forward(size, CUFFT_R2C, chunk), inverse(size, CUFFT_C2R, chunk);
    const double seconds = median_seconds([&] {
      for (int first = 0; first < count; first += chunk) {
        CHECK(cufftExecR2C(forward.handle, images.data + first * pixels, spectra.data));
        multiply_large<<<dim3((bins + 511) / 512, chunk), 512>>>(spectra.data, reference.data, bins);
        CHECK(cufftExecC2R(inverse.handle, spectra.data, maps.data + first * pixels));
      }
    });
    best = std::max(best, count / seconds);
  }
  report(workload, 0, best, "images/s");
}

int main(int argc, char** argv) {
  ceilings();
  large_maps("image_512", {512, 512});
  large_maps("image_1024", {1024, 1024});
  large_maps("micrograph", {4096, 4096});
  large_maps("micrograph_k3", {4092, 5760});
  large_maps("volume_64", {64, 64, 64});
  large_maps("volume", {256, 256, 256});
  bool searches = true;
  for (int i = 1; i < argc; ++i) {
    if (std::strcmp(argv[i], "--no-searches") == 0) {
      searches = false;
    } else {
      correlation(std::atoi(argv[i]), searches);
    }
  }
  for (int box : {64, 128, 200, 256}) {
    if (argc == 1) correlation(box, true);
  }
}
