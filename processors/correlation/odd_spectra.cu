// Transforms of odd boxes, by the two halves of whole_image.cuh. cuFFT either mixes two such images or takes
// three times as many passes.

#include "correlation/kernel_choice.hpp"
#include "correlation/whole_image.cuh"
#include "fft/plans.hpp"

namespace imgcache::detail {
namespace {

class OddPlan : public FftPlan {
 public:
  explicit OddPlan(const MapProblem& problem) : problem_(problem) {}

  void run(const Executor& executor, void* in, void* out, std::int64_t count, void* /*work*/) const override {
    MapProblem problem = problem_;
    const bool forward = problem.part == MapProblem::Part::to_spectra;
    problem.count = static_cast<int>(count);
    problem.spectra = static_cast<Complex*>(forward ? out : in);
    problem.images = problem.maps = static_cast<float*>(forward ? in : out);
    run_whole_images<OddSpectrumBox>(executor, problem);
  }

 private:
  MapProblem problem_;
};

}  // namespace

std::shared_ptr<FftPlan> make_odd_plan(const FftKind& kind, const Executor& executor) {
  MapProblem problem = choose_kernels(executor, {kind.shape}).problem;
  if (problem.form != MapForm::odd || !fits_one_block(executor, problem)) return nullptr;
  problem.part = kind.inverse ? MapProblem::Part::from_spectra : MapProblem::Part::to_spectra;
  return std::make_shared<OddPlan>(problem);
}

}  // namespace imgcache::detail
