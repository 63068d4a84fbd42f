#include "correlation/references.hpp"

#include <imgcache/processors/fft.hpp>

#include "cache/store.hpp"
#include "fft/spectra.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {

ReferenceSpectra::ReferenceSpectra(Step& step, const MapTask& task, const KernelChoice& choice)
    : step_(step) {
  if (task.references == 0 || task.reference_form != ReferenceForm::pixels || choice.real_partners) return;
  const Shape shape = choice.extends() ? Shape{choice.problem.nx(), choice.problem.ny()} : task.shape;
  if (choice.extends()) {
    extension_ = choice.problem;
    extended_ = step.scratch<float>(shape.size());
  }
  spectra_ = step.scratch<Complex>(task.references * spectrum_shape(shape).size());
  forward_.emplace(step, shape, task.references);
}

const Complex* ReferenceSpectra::operator()(const float* references, bool centred) const {
  if (!forward_) return reinterpret_cast<const Complex*>(references);
  if (extension_) extend_reference(step_.executor(), *extension_, references, centred, extended_.get());
  (*forward_)(extension_ ? extended_.get() : references, spectra_.get());
  return spectra_.get();
}

References prepare_references(Context& context, MapTask task, const Stack& references, bool centred,
                              bool texture) {
  if (references.size() >= task.count) return {references, form_of(references.domain())};
  task.references = 1;
  task.reference_form = ReferenceForm::pixels;
  const KernelChoice choice =
      choose_kernels(state_of(context).executor, task, state_of(context).store->budget());
  const bool real = references.domain() == Domain::real;
  if (!choice.is_tuned())
    return {real ? forward(context, references, texture) : references, ReferenceForm::spectra};

  const Stack given = choice.extends() && !real ? ifft(context, references) : references;
  task.reference_form = form_of(given.domain());
  const Shape bins = factor_shape(choice.problem, choice.z);
  const Output output{.shape = {2 * bins.nx, bins.ny, bins.nz}};
  const auto write = [&](Step& step, const Batch& batch, const auto& out) {
    const LinearOperand operand(step, batch.images, texture);
    const ReferenceSpectra spectra(step, task, choice);
    step.begin();
    arrange_factors(step.executor(), choice.problem, choice.z, spectra(operand.fetch(), centred), 1,
                    reinterpret_cast<Complex*>(out.get()));
  };
  return {map_stack(context, given, nullptr, output, write), ReferenceForm::factors};
}

}  // namespace imgcache::detail
