#include "correlation/whole_image.cuh"

namespace imgcache::detail {

bool fits_one_block(const Executor& executor, const MapProblem& problem) {
  constexpr std::int64_t for_reductions = 512;
  return has_block_radices(problem) &&
         bytes_of<Complex>(SharedImage<Box<0>, OneBlock>::size(problem)) + for_reductions <=
             executor.device().block_shared_bytes;
}

void correlate_in_blocks(const Executor& executor, const MapProblem& problem) {
#ifdef __CUDACC__
  if (executor.kind() == DeviceKind::cuda && write_common_maps(executor, problem)) return;
#endif
  write_whole_maps<Box<0>, OddBox, ExtendedBox, PlaneBox<0>>(executor, problem);
}

}  // namespace imgcache::detail
