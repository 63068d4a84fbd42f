// Times copies out of a 1024x768 RGBA32F texture, through GraphicsCache and through CUDA by hand, each until
// the stream is idle. Prints the medians as JSON lines.

#include <cuda_gl_interop.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <imgcache/imgcache.hpp>
#include <vector>

#include "device/cuda_calls.hpp"
#include "interop/gl_objects.hpp"
#include "interop/headless_gl.hpp"

namespace {

using namespace imgcache;
using detail::check_cuda;

constexpr GraphicsLayout frame{{1024, 768}, 4, 4, true};
constexpr float grey = 0.5F;

void draw(GraphicsResource texture) {
  const std::array colour{grey, grey, grey, grey};
  glClearTexImage(texture.name, 0, GL_RGBA, GL_FLOAT, colour.data());
}

GraphicsResource make_frame(bool immutable = true) {
  const GraphicsResource texture =
      test::create(GraphicsResource::Kind::texture, frame.texels, GL_RGBA32F, immutable);
  draw(texture);
  return texture;
}

/// A texture shared through CUDA's own calls.
class ByHand {
 public:
  ByHand(GraphicsResource texture, cudaStream_t stream) : stream_(stream) {
    check_cuda(cudaGraphicsGLRegisterImage(&handle_, texture.name, GL_TEXTURE_2D, 0), "registering");
  }
  ByHand(const ByHand&) = delete;
  ByHand& operator=(const ByHand&) = delete;
  ~ByHand() {
    cudaStreamSynchronize(stream_);
    cudaGraphicsUnregisterResource(handle_);
  }

  void map() {
    check_cuda(cudaGraphicsMapResources(1, &handle_, stream_), "mapping");
    check_cuda(cudaGraphicsSubResourceGetMappedArray(&array_, handle_, 0, 0), "finding the array");
  }

  void copy(float* to) const {
    constexpr std::size_t pitch = frame.bytes() / frame.texels.ny;
    check_cuda(cudaMemcpy2DFromArrayAsync(to, pitch, array_, 0, 0, pitch, frame.texels.ny,
                                          cudaMemcpyDeviceToDevice, stream_),
               "copying");
  }

  void unmap() { check_cuda(cudaGraphicsUnmapResources(1, &handle_, stream_), "unmapping"); }

  void map_and_copy(float* to) {
    map();
    copy(to);
    unmap();
  }

 private:
  cudaStream_t stream_;
  cudaGraphicsResource_t handle_ = nullptr;
  cudaArray_t array_ = nullptr;
};

struct Case {
  const char* name;
  std::function<void()> work;
  int baseline = -1;  ///< the case that this one is compared with
  bool uses_stream = true;
  std::vector<double> microseconds{};

  double median() const { return microseconds[microseconds.size() / 2]; }
};

/// The cases take turns, so that drift in the clocks meets them all. A turn's first calls are not counted:
/// they pay for the GPU's switch from the previous case.
void measure(std::vector<Case>& cases, cudaStream_t stream) {
  constexpr int turns = 30;
  constexpr int warm_calls = 5;
  constexpr int timed_calls = 10;
  for (int turn = 0; turn < turns; ++turn) {
    for (Case& each : cases) {
      for (int call = -warm_calls; call < timed_calls; ++call) {
        const auto start = std::chrono::steady_clock::now();
        each.work();
        if (each.uses_stream) check_cuda(cudaStreamSynchronize(stream), each.name);
        const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
        if (call >= 0) each.microseconds.push_back(taken.count());
      }
    }
  }
  for (Case& each : cases) std::sort(each.microseconds.begin(), each.microseconds.end());
}

void report(const std::vector<Case>& cases, const Device& device) {
  for (const Case& each : cases) {
    fmt::print(R"({{"device": "{}", "case": "{}", "median_us": {:.2f})", device.name(), each.name,
               each.median());
    if (each.baseline >= 0) {
      const Case& baseline = cases[each.baseline];
      fmt::print(R"(, "baseline": "{}", "ratio": {:.3f})", baseline.name, each.median() / baseline.median());
    }
    fmt::print("}}\n");
  }
}

void require_frame(const Image& image) {
  const std::vector<float> pixels = image.to_vector();
  if (std::count(pixels.begin(), pixels.end(), grey) != std::ssize(pixels)) throw Error("a copy is wrong");
}

void run() {
  Cache cache({.device = Device::cuda(), .gpu_memory = 1_GiB});
  Context context(cache);
  cudaStream_t stream = context.stream();
  const test::HeadlessGl gl(test::cuda_display(0));
  GraphicsCache graphics = opengl_cache(context);
  GraphicsCache without_stand_ins = opengl_cache(context, {.stand_ins = false});

  Image by_hand = Image::on_gpu(context, frame.image_shape());
  Image ours_mapped = Image::on_gpu(context, frame.image_shape());
  Image ours_kept = Image::on_gpu(context, frame.image_shape());
  Image mutable_mapped = Image::on_gpu(context, frame.image_shape());
  Image mutable_kept = Image::on_gpu(context, frame.image_shape());
  auto memory = context.acquire(overwrite_gpu(by_hand));

  const GraphicsResource unregistered = make_frame();
  const GraphicsResource cached = make_frame();
  const GraphicsResource kept = make_frame();
  const GraphicsResource cached_mutable = make_frame(false);
  const GraphicsResource kept_mutable = make_frame(false);
  const GraphicsResource direct_mutable = make_frame(false);
  const GraphicsResource redrawn = make_frame();
  ByHand registered(redrawn, stream);
  ByHand mapped(make_frame(), stream);
  mapped.map();

  const auto objects = detail::make_gl_objects();
  const GraphicsResource checked = make_frame(false);  // mutable storage costs the most to check
  const auto tag = objects->tag(checked);
  const auto validate = [&] {
    if (!objects->reachable() || !tag->present() || objects->describe(checked).layout != frame) {
      throw Error("the texture is not recognised");
    }
  };

  std::vector<Case> cases{
      {"cuda_register_map_copy", [&] { ByHand(unregistered, stream).map_and_copy(memory.data()); }},
      {"cuda_map_copy", [&] { registered.map_and_copy(memory.data()); }},
      {"cuda_copy", [&] { mapped.copy(memory.data()); }},
      {"imgcache_immutable_map_copy", [&] { graphics.copy(ours_mapped, cached); }, 1},
      {"imgcache_immutable_kept_copy", [&] { graphics.copy(ours_kept, kept, {.keep_mapped = true}); }, 2},
      {"imgcache_mutable_map_copy", [&] { graphics.copy(mutable_mapped, cached_mutable); }, 1},
      {"imgcache_mutable_kept_copy",
       [&] { graphics.copy(mutable_kept, kept_mutable, {.keep_mapped = true}); }, 2},
      // A new frame each time, as in a real program, where the GPU must switch between OpenGL and CUDA.
      {"cuda_draw_map_copy",
       [&] {
         draw(redrawn);
         registered.map_and_copy(memory.data());
       }},
      {"imgcache_immutable_draw_map_copy",
       [&] {
         draw(cached);
         graphics.copy(ours_mapped, cached);
       },
       7},
      {"imgcache_mutable_draw_map_copy",
       [&] {
         draw(cached_mutable);
         graphics.copy(mutable_mapped, cached_mutable);
       },
       7},
      {"imgcache_mutable_direct_map_copy", [&] { without_stand_ins.copy(mutable_mapped, direct_mutable); },
       1},
      {.name = "imgcache_validation", .work = validate, .uses_stream = false},
  };
  measure(cases, stream);
  mapped.unmap();
  memory.release();
  for (const Image& image : {by_hand, ours_mapped, ours_kept, mutable_mapped, mutable_kept})
    require_frame(image);
  report(cases, cache.device());
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "opengl_bench: %s\n", error.what());
    return 1;
  }
}
