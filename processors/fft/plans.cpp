#include "fft/plans.hpp"

#include <algorithm>

namespace imgcache::detail {

std::shared_ptr<FftPlan> FftPlans::get(const Executor& executor, FftKind kind) {
  const bool on_gpu = executor.kind() == DeviceKind::cuda;
  if (!on_gpu) kind.count = 1;
  if (kind.count == 1 || kind.shape.nx % 2 == 0) kind.may_mix = false;
  const auto found =
      std::find_if(plans_.begin(), plans_.end(), [&](const auto& plan) { return plan.first == kind; });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return found->second;
  }
  if (plans_.size() == capacity) plans_.pop_back();
  if (const auto plan = make_odd_plan(kind, executor)) return plans_.emplace_front(kind, plan).second;
#if IMGCACHE_HAS_CUDA
  if (on_gpu) return plans_.emplace_front(kind, make_cufft_plan(kind, *executor.queue)).second;
#endif
  return plans_.emplace_front(kind, make_fftw_plan(kind)).second;
}

Fft::Fft(Step& step, const FftKind& kind) : step_(step), count_(kind.count) {
  auto& plans = step.context().plans;
  if (!plans) plans = std::make_shared<FftPlans>();
  plan_ = plans->get(step.executor(), kind);
  if (plan_->work_bytes() > 0) work_ = step.work_area(plan_->work_bytes());
}

void Fft::run(void* in, void* out) const {
  plan_->run(step_.executor(), in, out, count_, plan_->work_bytes() > 0 ? work_.get() : nullptr);
}

}  // namespace imgcache::detail
