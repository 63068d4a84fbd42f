#include <cufft.h>
#include <fmt/core.h>

#include <array>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>

#include "common/late_library.hpp"
#include "device/cuda_calls.hpp"
#include "fft/full_spectra.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {
namespace {

struct Cufft {
  LateLibrary library{"cufft", CUFFT_VER_MAJOR};
  IMGCACHE_LATE_FUNCTION(cufftCreate);
  IMGCACHE_LATE_FUNCTION(cufftDestroy);
  IMGCACHE_LATE_FUNCTION(cufftExecC2C);
  IMGCACHE_LATE_FUNCTION(cufftExecC2R);
  IMGCACHE_LATE_FUNCTION(cufftExecR2C);
  IMGCACHE_LATE_FUNCTION(cufftMakePlanMany64);
  IMGCACHE_LATE_FUNCTION(cufftSetAutoAllocation);
  IMGCACHE_LATE_FUNCTION(cufftSetStream);
  IMGCACHE_LATE_FUNCTION(cufftSetWorkArea);
};

const Cufft& cufft() {
  static const Cufft functions;
  return functions;
}

class CufftPlan : public FftPlan {
 public:
  CufftPlan(const FftKind& kind, bool complex, Queue& queue)
      : kind_(kind), complex_(complex), queue_(queue.shared_from_this()) {
    const CudaScope scope(queue.backend());
    check(cufft().cufftCreate(&handle_));
  }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() override {
    if (LateLibrary::any_has_ended()) return;
    const CudaScope scope(queue_->backend());
    retry_in_destructor([&] { last_use_.synchronize(); });  // of its tables
    cufft().cufftDestroy(handle_);
  }

  /// Apart from the constructor, so that the destructor cleans up after a failure.
  void make() {
    const CudaScope scope(queue_->backend());
    std::array<long long, 3> lengths{};
    int rank = 0;
    for (const std::int64_t length : {kind_.shape.nz, kind_.shape.ny}) {
      if (length > 1) lengths[rank++] = length;
    }
    lengths[rank++] = kind_.shape.nx;
    check(cufft().cufftSetAutoAllocation(handle_, 0));
    check(cufft().cufftMakePlanMany64(handle_, rank, lengths.data(), nullptr, 1, 0, nullptr, 1, 0,
                                      complex_        ? CUFFT_C2C
                                      : kind_.inverse ? CUFFT_C2R
                                                      : CUFFT_R2C,
                                      kind_.count, &work_bytes_));
    check(cufft().cufftSetStream(handle_, queue_->native()));
  }

  std::int64_t work_bytes() const override {
    return widened_bytes() + static_cast<std::int64_t>(work_bytes_);
  }

  bool mixes() const override {
    return !complex_ && kind_.shape.nx % 2 != 0 && kind_.count > 1 && work_bytes_ > 0;
  }

  void run(const Executor& executor, void* in, void* out, std::int64_t count, void* work) const override {
    const CudaScope scope(queue_->backend());
    if (work_bytes_ > 0) check(cufft().cufftSetWorkArea(handle_, static_cast<char*>(work) + widened_bytes()));
    if (complex_) {
      widen(executor, in, kind_.inverse ? Domain::fourier : Domain::real, static_cast<Complex*>(work),
            kind_.shape, count);
      auto* const values = static_cast<cufftComplex*>(work);
      check(cufft().cufftExecC2C(handle_, values, values, kind_.inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
      narrow(executor, static_cast<Complex*>(work), out, kind_.inverse ? Domain::real : Domain::fourier,
             kind_.shape, count);
    } else if (kind_.inverse) {
      check(cufft().cufftExecC2R(handle_, static_cast<cufftComplex*>(in), static_cast<float*>(out)));
    } else {
      check(cufft().cufftExecR2C(handle_, static_cast<float*>(in), static_cast<cufftComplex*>(out)));
    }
    last_use_ = queue_->fence();
  }

 private:
  std::int64_t widened_bytes() const {
    return complex_ ? Step::aligned(bytes_of<Complex>(kind_.count * kind_.shape.size())) : 0;
  }

  void check(cufftResult result) const {
    if (result == CUFFT_SUCCESS) return;
    const std::string what = fmt::format("cuFFT on {} images of {}", kind_.count, to_string(kind_.shape));
    check_cuda(cudaGetLastError(), what.c_str());
    // cuFFT reports a kernel that it has no room to load as an internal error.
    const bool crowded = result == CUFFT_INTERNAL_ERROR && queue_->backend().free_bytes() < 256_MiB;
    if (result == CUFFT_ALLOC_FAILED || crowded) throw OutOfMemory(what + ": out of memory");
    throw DeviceError(fmt::format("{} failed with status {}", what, static_cast<int>(result)));
  }

  FftKind kind_;
  bool complex_;
  std::shared_ptr<Queue> queue_;
  mutable Fence last_use_;
  cufftHandle handle_ = 0;
  std::size_t work_bytes_ = 0;
};

}  // namespace

std::shared_ptr<FftPlan> make_cufft_plan(const FftKind& kind, Queue& queue) {
  const auto make = [&](bool complex) {
    auto plan = std::make_shared<CufftPlan>(kind, complex, queue);
    plan->make();
    return plan;
  };
  const auto plan = make(false);
  return plan->mixes() && !kind.may_mix ? make(true) : plan;
}

}  // namespace imgcache::detail
