#include <fftw3.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <mutex>

#include "core/forks.hpp"
#include "core/host_limits.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {
namespace {

/// FFTW's planner is one for the process, and the host may plan too. Its lock must be there before either
/// does.
[[gnu::constructor]] void share_planner_with_host() { fftwf_make_planner_thread_safe(); }

/// Keeps a fork from finding one of our threads in the planner.
ProcessMutex& planner_mutex() {
  static auto* mutex = new ProcessMutex;
  return *mutex;
}

constexpr std::uintptr_t vector_bytes = 16;

class FftwPlan : public FftPlan, public std::enable_shared_from_this<FftwPlan> {
 public:
  explicit FftwPlan(const FftKind& kind)
      : kind_(kind),
        real_floats_(kind.shape.size()),
        fourier_floats_(stored_shape(kind.shape, Domain::fourier).size()) {
    require_address_space(8_MiB + 64 * (kind.shape.nx + kind.shape.ny + kind.shape.nz), "planning with FFTW");
    // Estimated plans touch no data and are the same each time, so results repeat.
    const std::lock_guard lock(planner_mutex());
    aligned_ = make(FFTW_ESTIMATE);
    unaligned_ = make(FFTW_ESTIMATE | FFTW_UNALIGNED);
  }
  FftwPlan(const FftwPlan&) = delete;
  FftwPlan& operator=(const FftwPlan&) = delete;
  ~FftwPlan() override {
    const std::lock_guard lock(planner_mutex());
    fftwf_destroy_plan(aligned_);
    fftwf_destroy_plan(unaligned_);
  }

  void run(const Executor& executor, void* in, void* out, std::int64_t count, void* /*work*/) const override {
    auto* const reals = static_cast<float*>(kind_.inverse ? out : in);
    auto* const spectra = static_cast<float*>(kind_.inverse ? in : out);
    // The choice follows the shape, so that an image's result does not depend on its place in a batch.
    const std::uintptr_t offsets = reinterpret_cast<std::uintptr_t>(in) |
                                   reinterpret_cast<std::uintptr_t>(out) | bytes_of<float>(real_floats_) |
                                   bytes_of<float>(fourier_floats_);
    fftwf_plan plan = offsets % vector_bytes == 0 ? aligned_ : unaligned_;
    const bool poisons = executor.kind() == DeviceKind::simulated;
    executor.on_host(count, 4 * real_floats_,
                     [=, self = shared_from_this()](std::int64_t begin, std::int64_t end) {
                       for (std::int64_t i = begin; i < end; ++i) {
                         float* const real = reals + i * self->real_floats_;
                         float* const spectrum = spectra + i * self->fourier_floats_;
                         if (self->kind_.inverse) {
                           fftwf_execute_dft_c2r(plan, reinterpret_cast<fftwf_complex*>(spectrum), real);
                           if (poisons) std::fill_n(spectrum, self->fourier_floats_, NAN);
                         } else {
                           fftwf_execute_dft_r2c(plan, real, reinterpret_cast<fftwf_complex*>(spectrum));
                         }
                       }
                     });
  }

 private:
  fftwf_plan make(unsigned flags) const {
    const Shape shape = kind_.shape;
    const std::array lengths = {static_cast<int>(shape.nz), static_cast<int>(shape.ny),
                                static_cast<int>(shape.nx)};
    const int* used = lengths.data() + 3 - shape.rank();
    alignas(64) std::array<float, 32> stand_in{};
    float* const real = stand_in.data();
    auto* const spectrum = reinterpret_cast<fftwf_complex*>(stand_in.data() + 16);
    fftwf_plan plan = kind_.inverse ? fftwf_plan_dft_c2r(shape.rank(), used, spectrum, real, flags)
                                    : fftwf_plan_dft_r2c(shape.rank(), used, real, spectrum, flags);
    if (plan == nullptr) throw DeviceError("FFTW cannot transform images of " + to_string(shape));
    return plan;
  }

  FftKind kind_;
  std::int64_t real_floats_;
  std::int64_t fourier_floats_;
  fftwf_plan aligned_ = nullptr;
  fftwf_plan unaligned_ = nullptr;
};

}  // namespace

std::shared_ptr<FftPlan> make_fftw_plan(const FftKind& kind) { return std::make_shared<FftwPlan>(kind); }

}  // namespace imgcache::detail
