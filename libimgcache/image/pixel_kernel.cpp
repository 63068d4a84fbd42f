#include "image/pixel_kernel.hpp"

#include "image/batches.hpp"
#include "image/require.hpp"

#if IMGCACHE_HAS_CUDA
#include "device/cuda_calls.hpp"
#endif

namespace imgcache::detail {

void run_kernel(const Executor& executor, const PixelKernel& kernel, const PixelBatch& batch) {
#if IMGCACHE_HAS_CUDA
  if (executor.kind() == DeviceKind::cuda) {
    const CudaScope scope(executor.queue->backend());
    return check_cuda(static_cast<cudaError_t>(kernel.on_gpu(batch, executor.queue->native())),
                      "launching a kernel");
  }
#endif
  executor.on_host(
      batch.count * batch.shape.ny * batch.shape.nz, batch.shape.nx,
      [rows = kernel.on_host, batch](std::int64_t first, std::int64_t last) { rows(batch, first, last); });
}

Stack map_pixels(Context& context, const Stack& images, const Stack* others, const PixelKernel& kernel) {
  require_real("map_pixels", images);
  if (others != nullptr) {
    require_real("map_pixels", *others);
    require_alike("map_pixels", images, *others);
    require_partners("map_pixels", images, *others);
  }
  const Shape shape = images.shape();
  const bool on_host = context.device().kind() == DeviceKind::cuda && !kernel.on_gpu;
  const Output output{
      .shape = shape, .keeps = Output::Keeps::header, .place = on_host ? Place::cpu : Place::gpu};
  return map_stack(context, images, others, output, [&](Step& step, const Batch& batch, const auto& out) {
    const auto first = step.read(batch.images);
    const auto second = others != nullptr ? step.read(batch.partners) : first;
    step.begin();
    run_kernel(step.executor(), kernel,
               {shape, batch.images.count, out.get(), first.get(), second.get(), shape.size(),
                batch.partners.count == 1 ? 0 : shape.size(), batch.position});
  });
}

}  // namespace imgcache::detail
