#include "align/rescale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>

#include "common/matrix_product.hpp"
#include "common/operand.hpp"
#include "core/magnification.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "particles/masked_images.hpp"

namespace imgcache::detail {
namespace {

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

/// The Lanczos weights, a row for each new pixel, that magnify an axis about its centre pixel.
std::vector<float> resampling_matrix(std::int64_t from, std::int64_t to, double magnification) {
  constexpr double lobes = 6;
  const double band = std::min(magnification, 1.0);
  std::vector<float> matrix(from * to);
  const std::int64_t old_centre = from / 2;
  const std::int64_t new_centre = to / 2;
  for (std::int64_t row = 0; row < to; ++row) {
    const double source = static_cast<double>(row - new_centre) / magnification;
    for (std::int64_t column = 0; column < from; ++column) {
      const double distance = (static_cast<double>(column - old_centre) - source) * band;
      if (std::abs(distance) < lobes)
        matrix[row * from + column] = static_cast<float>(band * sinc(distance) * sinc(distance / lobes));
    }
  }
  return matrix;
}

/// The background becomes 0, as is all beyond the old box. So does a whole image that is not finite.
Stack magnify(Context& context, const Stack& images, Shape shape, double magnification) {
  const Shape old = images.shape();
  const std::vector<float> along_x = resampling_matrix(old.nx, shape.nx, magnification);
  const std::vector<float> along_y = resampling_matrix(old.ny, shape.ny, magnification);
  const Mask circle{static_cast<float>(std::min(old.nx, old.ny)) / 2, 2};
  const Output output{.shape = shape, .scratch_bytes = bytes_of<float>((old.nx + shape.nx) * old.ny)};
  return map_stack(context, images, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
    const std::int64_t count = batch.images.count;
    const Operand operand(step, batch.images, false);
    const auto levels = step.scratch<Levels>(count);
    const auto levelled = step.scratch<float>(count * old.size());
    const auto wide = step.scratch<float>(count * old.ny * shape.nx);
    const auto x_weights = step.scratch<float>(std::ssize(along_x));
    const auto y_weights = step.scratch<float>(std::ssize(along_y));
    step.begin();
    step.upload(x_weights.get(), along_x);
    step.upload(y_weights.get(), along_y);
    find_levels(step.executor(), operand.pixels(), count, circle, Zero::rim, levels.get());
    write_masked(step.executor(), operand.pixels(), count, levels.get(), {circle, old, Masking::Keeps::all},
                 levelled.get());
    const Matrices between{wide.get(), shape.nx, old.ny * shape.nx};
    multiply(step, {old.ny,
                    shape.nx,
                    old.nx,
                    count,
                    {levelled.get(), old.nx, old.size()},
                    {x_weights.get(), old.nx},
                    between});
    multiply(step, {shape.ny,
                    shape.nx,
                    old.ny,
                    count,
                    {y_weights.get(), old.ny},
                    between,
                    {out.get(), shape.nx, shape.size()},
                    true});
  });
}

Stack rescale_alike(Context& context, const Stack& images, Shape shape, double magnification) {
  if (images.shape() == shape && about_equal(magnification, 1)) return images;
  return magnify(context, images, shape, magnification);
}

struct Fit {
  double magnification = 1;
  std::string note{};  ///< what follows its subject; empty if nothing is changed
};

/// For references of one box and pixel size.
Fit fit_of(Shape from, std::optional<double> theirs, const Preprocessor& particles) {
  const Shape to = particles.shape;
  const std::optional<double> ours = particles.pixel_size;
  const auto [magnification, by] = fit_references({from, theirs}, {to, ours}, particles.stored_pixel_size,
                                                  particles.pixel_size_is_given());
  if (by == ReferenceFit::By::placeholder) {
    return {1, fmt::format("have pixels of {:.4g} A and the particles of {:.4g} A; as the "
                           "boxes are equal, the 1 is taken for an unset value and nothing is rescaled",
                           theirs.value(), ours.value())};
  }
  if (from == to && magnification == 1) return {};
  std::string note = fmt::format("are {} from {} to the particles' {}",
                                 magnification == 1 ? "clipped" : "rescaled", to_string(from), to_string(to));
  if (by == ReferenceFit::By::boxes)
    note += ", as if the boxes were equally wide, because a pixel size is not known";
  if (by == ReferenceFit::By::pixels)
    note += fmt::format(", and from pixels of {:.4g} A to {:.4g} A", theirs.value(), ours.value());
  return {magnification, note};
}

}  // namespace

Stack rescale(Context& context, const Stack& images, Shape shape, std::span<const double> magnifications) {
  const auto end_of_run = [&](std::int64_t first) {
    return std::find_if(magnifications.begin() + first, magnifications.end(),
                        [&](double other) { return other != magnifications[first]; }) -
           magnifications.begin();
  };
  if (end_of_run(0) == images.size()) return rescale_alike(context, images, shape, magnifications[0]);
  auto all = Internals::make<Stack>(
      std::make_shared<StackState>(state_of(context).store, shape, Domain::real, images.size()));
  for (std::int64_t position = 0; position < images.size();) {
    const Stack run =
        rescale_alike(context, images.slice(position, end_of_run(position)), shape, magnifications[position]);
    for (std::int64_t i = 0; i < run.size(); ++i)
      copy_piece(piece_of(all, position++, 1), fitting(piece_of(run, i, 1)));
  }
  return all;
}

std::vector<double> fitting_magnifications(const Stack& references, const Preprocessor& particles,
                                           std::vector<std::string>& notes) {
  std::vector<double> magnifications;
  std::map<std::string, std::int64_t> counts;
  for_each_optics(references, WithCtf::no, std::nullopt,
                  [&](std::int64_t /*position*/, const Optics& optics) {
                    const Fit fit = fit_of(references.shape(), optics.pixel_size, particles);
                    magnifications.push_back(fit.magnification);
                    if (!fit.note.empty()) ++counts[fit.note];
                  });
  constexpr std::size_t most_told = 8;
  if (counts.size() > most_told) {
    notes.emplace_back("the references have many pixel sizes, and each is rescaled to the particles'");
    return magnifications;
  }
  for (const auto& [note, count] : counts) {
    notes.push_back(fmt::format("{}the references {}", count < references.size() ? "some of " : "", note));
  }
  return magnifications;
}

}  // namespace imgcache::detail
