#pragma once

#include <cstdint>
#include <imgcache/core/portable.hpp>

/// After the parameters of a large lambda in a kernel. If it stayed a call, its captures would go to the
/// stack, and its pointers would lose their address space.
#define IMGCACHE_FUSED __attribute__((always_inline))

/// Unrolls the next loop on the GPU, where only then can the arrays that it indexes be registers.
#ifdef __CUDA_ARCH__
#define IMGCACHE_UNROLL _Pragma("unroll")
#else
#define IMGCACHE_UNROLL
#endif

namespace imgcache::detail {

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t by) { return (value + by - 1) / by; }

template <class T>
constexpr std::int64_t bytes_of(std::int64_t count) {
  return count * static_cast<std::int64_t>(sizeof(T));
}

/// Laid out as cuFFT's and FFTW's complex numbers are.
struct alignas(8) Complex {
  float re;
  float im;
};

constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
constexpr Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
constexpr Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
constexpr Complex conj(Complex a) { return {a.re, -a.im}; }

}  // namespace imgcache::detail
