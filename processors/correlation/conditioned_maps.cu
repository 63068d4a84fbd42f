#include "correlation/conditioned_maps.hpp"

#include "correlation/conditioning.hpp"
#include "correlation/correlator.hpp"
#include "correlation/precision_guard.hpp"
#include "device/launch.cuh"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

/// Takes each map's shifts from a circular map that is at least as large.
struct Arrange {
  Pixels circular;
  Int3 shape;
  bool centred;
  bool clamps;  ///< rounding may take a normalised value just past 1
  float* to;

  IMGCACHE_PORTABLE int source(int at, int length, int period) const {
    return wrap(centred ? at - length / 2 : 2 * at < length ? at : at - length, period);
  }

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 period = circular.shape;
    const float value = circular(site.image, source(site.x, shape.x, period.x),
                                 source(site.y, shape.y, period.y), source(site.z, shape.z, period.z));
    to[site.flat] = clamps && std::abs(value) > 1 ? std::copysign(1.0F, value) : value;
  }
};

Stack conditioned(Context& context, const Stack& images, const Conditioning& conditioning, Domain domain,
                  bool texture) {
  const Output output{.shape = conditioning.padded,
                      .domain = domain,
                      .scratch_bytes = ConditionedOperand::bytes_per_image(images, conditioning)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const ConditionedOperand operand(step, batch.images, conditioning, domain, texture);
    step.begin();
    operand.write(out.get());
  });
}

}  // namespace

Stack conditioned_maps(Context& context, const Stack& images, const Stack* references,
                       const CcfOptions& options) {
  const Conditioning conditioning = Conditioning::for_maps(images.shape(), options);
  const Shape box = conditioning.box;
  const Shape padded = conditioning.padded;
  const Shape shape = options.linear ? Shape{2 * box.nx - 1, 2 * box.ny - 1, 2 * box.nz - 1} : box;
  const std::int64_t floats = stored_shape(padded, Domain::fourier).size();
  const Domain domain = conditioning.whitens ? Domain::fourier : Domain::real;

  std::optional<PrecisionGuard> guard;
  if (!conditioning.normalises) guard.emplace(context, "ccf", images, references);
  std::optional<References> shared;  // conditioned once, not for each batch
  if (references != nullptr && references->size() < images.size())
    shared =
        prepare_references(context, {padded, domain, images.size()},
                           conditioned(context, *references, conditioning, Domain::fourier, options.texture));
  const bool paired = references != nullptr && !shared;

  Output output{.shape = shape,
                .scratch_bytes =
                    2 * spectrum_bytes(padded) + ConditionedOperand::bytes_per_image(images, conditioning)};
  if (paired) output.scratch_bytes += ConditionedOperand::bytes_per_image(*references, conditioning);

  const auto correlate = [&](Step& step, const Batch& batch, const Step::Ref<float>& out) {
    if (guard) guard->inspect(batch);
    const std::int64_t count = batch.images.count;
    const ConditionedOperand first(step, batch.images, conditioning, domain, options.texture);
    const auto maps = step.scratch<float>(count * floats);
    std::optional<ConditionedOperand> second;
    if (paired) second.emplace(step, batch.partners, conditioning, Domain::fourier, options.texture);
    const auto second_room = step.scratch<float>(paired ? count * floats : 0);
    const auto ready = shared ? step.read(batch.partners) : Step::Ref<const float>();
    const Correlator correlator(step, {padded, domain, count,
                                       shared   ? 1
                                       : paired ? count
                                                : 0,
                                       shared ? shared->form : ReferenceForm::spectra});
    step.begin();

    first.write(maps.get());
    if (second) second->write(second_room.get());
    const float* const spectra = shared ? ready.get() : second ? second_room.get() : nullptr;
    correlator.run(maps.get(), spectra, false, maps.get());
    for_each(step.executor(), shape, count,
             Arrange{{maps.get(), to_int3(padded)},
                     to_int3(shape),
                     options.centred,
                     conditioning.normalises,
                     out.get()});
  };
  Stack result = map_stack(context, images, shared ? &shared->stack : references, output, correlate);
  if (guard) guard->finish();
  return result;
}

Stack normalised(Context& context, const Stack& images) {
  return conditioned(context, images, Conditioning::for_maps(images.shape(), {.normalise = true}),
                     Domain::real, false);
}

}  // namespace imgcache::detail
