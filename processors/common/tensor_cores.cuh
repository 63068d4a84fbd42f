#pragma once

#include <cuda_fp16.h>

namespace imgcache::detail {

__device__ __forceinline__ unsigned pack_halves(float low, float high) {
  const __half2 both = __floats2half2_rn(low, high);
  return reinterpret_cast<const unsigned&>(both);
}

/// A warp's sums[16][8] += left[16][16] * right[16][8], in the registers that PTX calls m16n8k16. With
/// g = lane / 4 and t = lane % 4, a lane holds
///   left:  (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8), each with the next column
///   right: (2t, g), (2t + 8, g), each with the next row
///   sums:  (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&left)[4], unsigned right_low,
                                             unsigned right_high) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high));
#else
  for (int part = 0; part < 2; ++part) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[2 * part]), "r"(left[2 * part + 1]), "r"(part == 0 ? right_low : right_high));
  }
#endif
}

/// The same for m16n8k8 with sums in float16, two to a register. They are laid out as the left operand is.
__device__ __forceinline__ void multiply_add_halves(unsigned (&sums)[2], unsigned left_upper,
                                                    unsigned left_lower, unsigned right) {
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%0,%1};"
      : "+r"(sums[0]), "+r"(sums[1])
      : "r"(left_upper), "r"(left_lower), "r"(right));
}

}  // namespace imgcache::detail
