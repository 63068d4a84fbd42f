#include "correlation/whole_image.cuh"

namespace imgcache::detail {
namespace {

template <class Size>
struct WriteMaps {
  template <class Team>
  IMGCACHE_INLINE void operator()(Team team, const MapProblem& problem, std::int64_t image,
                                  const Complex* shared, const Complex* phases) const {
    end_rows<Size>(team, problem, shared, phases, [&](int row) { return MapRows(problem, image, row); });
  }
};

}  // namespace

bool fits_one_block(const Executor& executor, const MapProblem& problem) {
  constexpr std::int64_t for_reductions = 512;
  return std::max({problem.x.a, problem.x.b, problem.y.a, problem.y.b}) <= largest_block_radix &&
         bytes_of<Complex>(SharedImage::size(problem)) + for_reductions <=
             executor.device().block_shared_bytes;
}

void correlate_in_blocks(const Executor& executor, const MapProblem& problem) {
  // The boxes in common use.
  with_box<Box<64>, Box<80>, Box<96>, Box<100>, Box<128>, Box<160>, Box<192>, Box<200>, Box<0>, Box<64, true>,
           Box<128, true>, Box<0, true>>(problem, [&]<class Size>(Size /*size*/) {
    run_whole_images<Size>(executor, problem, WriteMaps<Size>());
    return true;
  });
}

}  // namespace imgcache::detail
