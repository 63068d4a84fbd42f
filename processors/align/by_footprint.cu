// The footprints give the angle of each pair but for a half turn. The reference is turned by it into the
// particle's frame, and correlated with the particle for both half turns. Turning the reference, not the
// particle, leaves the particle's noise unsmoothed and makes the shift limit a plain window.

#include "align/by_footprint.hpp"

#include <numbers>

#include "common/operand.hpp"
#include "correlation/normalise.hpp"
#include "correlation/shift_search.hpp"
#include "device/launch.cuh"
#include "footprint/footprinter.hpp"

namespace imgcache::detail {
namespace {

/// The spectrum of ccfx() of two footprints. A mirror image's footprint runs backwards, which conjugates.
struct RingProducts {
  const Complex* particles;
  const Complex* references;
  int columns;
  int radii;
  int reference_count;
  int mirrors;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const std::int64_t size = std::int64_t{columns} * radii;
    const Complex* a = particles + site.image * size + site.x;
    const Complex* b = references + site.y * size + site.x;
    Complex with_real{0, 0};
    Complex with_imaginary{0, 0};
    for (int ring = 0; ring < radii; ++ring, a += columns, b += columns) {
      with_real = with_real + *a * b->re;
      with_imaginary = with_imaginary + *a * b->im;
    }
    const Complex turned{-with_imaginary.im, with_imaginary.re};
    Complex* const out = to + (site.image * reference_count + site.y) * mirrors * columns + site.x;
    out[0] = with_real - turned;
    if (mirrors == 2) out[columns] = with_real + turned;
  }
};

/// Writes each turned reference with its centre on the first pixel, about which a half turn is a conjugation.
struct TurnReferences {
  Pixels references;
  const Summit* angles;
  float radians_per_step;
  int reference_count;
  int mirrors;
  float* to;
  float* factors;  ///< make up for what interpolation takes from the norm

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t index) const {
    const Int3 n = references.shape;
    const std::int64_t reference = index / mirrors % reference_count;
    const float flip = index % mirrors != 0 ? -1.0F : 1.0F;
    const float cos = std::cos(angles[index].dx * radians_per_step);
    const float sin = std::sin(angles[index].dx * radians_per_step);
    float* const out = to + index * n.size();
    float squares = 0;
    share_sites(team, n.x, n.y, 1, [&](int x, int y, int /*z*/, std::int64_t within) {
      const auto u = static_cast<float>(2 * x < n.x ? x : x - n.x);
      const auto v = static_cast<float>(2 * y < n.y ? y : y - n.y);
      const float value = bilinear(references, reference, flip * (cos * u + sin * v), cos * v - sin * u);
      out[within] = value;
      squares += value * value;
    });
    squares = team.reduce(squares, Plus());
    if (team.rank() == 0)
      factors[index] = squares > 0 ? 1 / std::sqrt(squares * static_cast<float>(n.size())) : 0.0F;
  }
};

class ByFootprint : public Comparison {
 public:
  ByFootprint(Context& context, Shape shape, std::int64_t max_shift, bool mirror)
      : context_(context),
        shape_(shape),
        max_shift_(max_shift),
        mirrors_(mirror ? 2 : 1),
        geometry_(shape, {}) {}

  /// Particles keep their spectra and references their pixels; both keep their footprints' spectra along x.
  Prepared::Sizes sizes(Role role) const override {
    return {stored_shape(shape_, role == Role::image ? Domain::fourier : Domain::real).size(),
            stored_shape(geometry_.result(), Domain::fourier).size()};
  }

  std::int64_t bytes_to_prepare() const override {
    return geometry_.scratch_bytes() + 4 * spectrum_bytes(shape_);
  }

  std::int64_t bytes_to_compare() const override {
    return mirrors_ *
           (3 * spectrum_bytes(shape_) + 2 * ShiftSearch::bytes_per_pair(context_, shape_, max_shift_));
  }

  void prepare(const Piece& images, Role role, const Prepared& into) const override {
    const std::int64_t count = images.count;
    const Shape polar = geometry_.result();
    const bool particles = role == Role::image;
    Step step(context_);
    const Operand operand(step, images, false);
    const auto memory = step.overwrite(into.memory);
    const auto masked = step.scratch<float>(particles ? count * shape_.size() : 0);
    const auto rolled = step.scratch<float>(particles ? count * shape_.size() : 0);
    const auto footprints = step.scratch<float>(count * polar.size());
    const Footprinter footprinter(step, geometry_, count);
    const ForwardFft transform_rings(step, {polar.nx}, count * polar.ny);
    std::optional<ForwardFft> transform_particles;
    if (particles) transform_particles.emplace(step, shape_, count);
    step.begin();

    const auto arrays = into.at(memory.get());
    float* const pixels = particles ? masked.get() : arrays.main;
    normalise(step.executor(), operand.pixels(), count, Baseline::outside_circle, shape_, pixels,
              arrays.best);
    footprinter.run({pixels, to_int3(shape_)}, footprints.get());
    transform_rings(footprints.get(), arrays.rings);
    if (!transform_particles) return;
    const Int3 centre = centre_of(shape_);
    copy_rolled(step.executor(), {pixels, to_int3(shape_)}, {-centre.x, -centre.y, 0}, rolled.get(), count);
    (*transform_particles)(rolled.get(), arrays.spectra());
  }

  void compare(const PreparedRange& particles, const PreparedRange& references) const override {
    const auto reference_count = static_cast<int>(references.count);
    const std::int64_t templates = particles.count * references.count * mirrors_;
    const Shape circle{geometry_.result().nx};
    const Int3 rings = to_int3(spectrum_shape(geometry_.result()));
    Step step(context_);
    const auto particle_memory = step.modify(particles.block.memory);
    const auto reference_memory = step.read(references.block.memory);
    const auto ring_products = step.scratch<Complex>(templates * rings.x);
    const auto by_angle = step.scratch<float>(templates * circle.nx);
    const auto angles = step.scratch<Summit>(templates);
    const auto turned = step.scratch<float>(templates * shape_.size());
    const auto factors = step.scratch<float>(templates);
    const auto spectra = step.scratch<Complex>(templates * spectrum_shape(shape_).size());
    const InverseFft to_angles(step, circle, templates);
    const ForwardFft forward(step, shape_, templates);
    const ShiftSearch shifts(step, shape_, max_shift_, 2 * templates);
    step.begin();

    const Executor& executor = step.executor();
    const auto own = particles.block.at(particle_memory.get(), particles.first);
    const auto others = references.block.at(reference_memory.get(), references.first);
    for_each(executor, {rings.x, references.count}, particles.count,
             RingProducts{own.rings, others.rings, rings.x, rings.y, reference_count, mirrors_,
                          ring_products.get()});
    to_angles(ring_products.get(), by_angle.get());
    find_summits(executor, by_angle.get(), circle, templates, {}, angles.get());

    const auto steps = static_cast<float>(circle.nx);
    for_each_team(executor, templates, 4 * shape_.size(),
                  TurnReferences{{others.main, to_int3(shape_)},
                                 angles.get(),
                                 std::numbers::pi_v<float> / steps,
                                 reference_count,
                                 mirrors_,
                                 turned.get(),
                                 factors.get()});
    forward(turned.get(), spectra.get());
    const int variants = 2 * mirrors_;
    const Summit* summits = shifts.run(
        {own.spectra(), spectra.get(), reference_count * variants, static_cast<int>(templates), true});
    keep_best(executor, {summits, variants, angles.get(), 180 / steps, factors.get()}, own.best,
              particles.count, others.best, references);
  }

 private:
  Context& context_;
  Shape shape_;
  std::int64_t max_shift_;
  int mirrors_;
  FootprintGeometry geometry_;
};

}  // namespace

std::unique_ptr<Comparison> compare_by_footprint(Context& context, Shape shape, std::int64_t max_shift,
                                                 bool mirror) {
  return std::make_unique<ByFootprint>(context, shape, max_shift, mirror);
}

}  // namespace imgcache::detail
