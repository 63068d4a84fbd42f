#include "align/reference_block.hpp"

#include "common/operand.hpp"
#include "core/interruption.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "fft/split.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {
namespace {

SpectrumTable table_geometry(const Preprocessor& preprocessor) {
  const int padded = static_cast<int>(
      fast_length(2 * static_cast<int>(std::max(preprocessor.shape.nx, preprocessor.shape.ny))));
  return {nullptr, padded, static_cast<int>(preprocessor.highest_frequency() * padded) + 2};
}

/// A spectrum's derivative is the spectrum of the image times its coordinate.
struct TimesCoordinates {
  const float* images;
  int padded;
  float* times_x;
  float* times_y;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const float value = images[site.flat] * (two_pi / static_cast<float>(padded));
    times_x[site.flat] = value * static_cast<float>(signed_index(site.x, padded));
    times_y[site.flat] = value * static_cast<float>(signed_index(site.y, padded));
  }
};

struct FillTable {
  const Complex* spectra;
  std::int64_t count;
  int padded;
  int reach;
  SpectrumNode* nodes;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int columns = padded / 2 + 1;
    const bool beyond = site.x >= columns;  // the last nodes are past the half that is stored
    const int column = beyond ? padded - site.x : site.x;
    const int row = wrap(beyond ? reach - site.y : site.y - reach, padded);
    const auto read = [&](int part) {
      const Complex value = spectra[((part * count + site.image) * padded + row) * columns + column];
      return beyond ? conj(value) : value;
    };
    const Complex minus_i{0, -1};
    nodes[site.flat] = {read(0), ShortComplex(read(1) * minus_i), ShortComplex(read(2) * minus_i)};
  }
};

struct MeasureRing {
  SpectrumTable table;
  int rings;
  float nodes_per_ring;
  RingPower* to;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto ring = static_cast<int>(item % rings);
    const float radius = static_cast<float>(ring) * nodes_per_ring;
    const int samples = radius < static_cast<float>(table.reach - 1) ? 8 + 3 * ring : 0;
    Complex sums{0, 0};
    for (int i = team.rank(); i < samples; i += Team::size) {
      const Complex at = unit_turn(0.5F * static_cast<float>(i) / static_cast<float>(samples)) * radius;
      const SpectrumTable::Sample sample = table.of(item / rings).at(at.re, at.im);
      sums =
          sums + Complex{squared(sample.value), squared(sample.turning)} * (1 / static_cast<float>(samples));
    }
    sums = team.reduce(sums, Plus());
    if (team.rank() == 0) to[item] = {sums.re, sums.im};
  }
};

}  // namespace

std::int64_t ReferenceBlock::bytes_for_each(const Preprocessor& preprocessor) {
  return bytes_of<SpectrumNode>(table_geometry(preprocessor).size());
}

ReferenceBlock::ReferenceBlock(Context& context, const Stack& references, std::int64_t position,
                               const Preprocessor& preprocessor)
    : first(position),
      count(references.size()),
      geometry_(table_geometry(preprocessor)),
      nodes_(arrays_.add<SpectrumNode>(count * geometry_.size())),
      rings_(arrays_.add<RingPower>(count * ring_count(preprocessor.shape))),
      levels_(arrays_.add<Levels>(count)) {
  arrays_.create(context);
  const std::int64_t limit = batch_limit(context, 7 * spectrum_bytes({geometry_.padded, geometry_.padded}));
  for_each_batch(context, references, nullptr, limit,
                 [&](const Batch& batch) { fill(context, batch.images, batch.position, preprocessor); });

  Step step(context);
  const auto block = step.read(memory());
  step.begin();
  ring_powers = step.download(rings_.in(block), count * ring_count(preprocessor.shape));
  for (const Levels& level : step.download(levels_.in(block), count)) statuses.push_back(level.status);
}

SpectrumTable ReferenceBlock::table(const Step::Ref<const float>& block) const {
  return {nodes_.in(block), geometry_.padded, geometry_.reach};
}

void ReferenceBlock::fill(Context& context, const Piece& images, std::int64_t at,
                          const Preprocessor& preprocessor) {
  const Shape padded{geometry_.padded, geometry_.padded};
  const std::int64_t pixels = images.count * padded.size();
  Step step(context);
  const Operand operand(step, images, false);
  const auto block = at == 0 ? step.overwrite(memory()) : step.modify(memory());
  const auto masked = step.scratch<float>(3 * pixels);
  const auto spectra = step.scratch<Complex>(3 * images.count * spectrum_shape(padded).size());
  const ForwardFft forward(step, padded, 3 * images.count);
  step.begin();

  // The background becomes zero. A step at the mask's edge would move with the shift, and find noise.
  const Executor& executor = step.executor();
  Levels* const levels = levels_.in(block) + at;
  const float to_unit_power =
      1 / (preprocessor.mask.radius * std::sqrt(static_cast<float>(preprocessor.shape.size())));
  find_levels(executor, operand.pixels(), images.count, preprocessor.mask, Zero::rim, levels);
  write_masked(executor, operand.pixels(), images.count, levels,
               {.mask = preprocessor.mask, .shape = padded, .centre_first = true, .factor = to_unit_power},
               masked.get());
  for_each(
      executor, padded, images.count,
      TimesCoordinates{masked.get(), geometry_.padded, masked.get() + pixels, masked.get() + 2 * pixels});
  Interruption::check();
  forward(masked.get(), spectra.get());
  Interruption::check();

  SpectrumNode* const nodes = nodes_.in(block) + at * geometry_.size();
  for_each(executor, {geometry_.width(), geometry_.height()}, images.count,
           FillTable{spectra.get(), images.count, geometry_.padded, geometry_.reach, nodes});
  const std::int64_t rings = ring_count(preprocessor.shape);
  for_each_team<32>(executor, images.count * rings, 16 * rings,
                    MeasureRing{{nodes, geometry_.padded, geometry_.reach},
                                static_cast<int>(rings),
                                static_cast<float>(ring_width(preprocessor.shape) * geometry_.padded),
                                rings_.in(block) + at * rings});
}

}  // namespace imgcache::detail
