// The image takes the CTF and both whitenings, so the templates are plain projections, whose box is small.

#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "fft/split.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "match/scan.hpp"
#include "search/scan_part.hpp"

namespace imgcache::detail {
namespace {

/// Also gives each the scale at which its norm would be 1 if it had the transfer.
struct SliceTemplates {
  SliceSampler map;
  float voxel;
  const ViewAxes* directions;
  int turns;
  std::int64_t first;
  int box;
  BoxFrequencies frequencies;
  float nyquist;
  Transfer transfer;
  float defocus;
  Complex* slices;
  ScoreTerms* terms;

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const auto turn = static_cast<float>((first + item) % turns) / static_cast<float>(turns);
    const ViewAxes view = turned_in_plane(directions[(first + item) / turns], unit_turn(turn));
    Complex* const slice = slices + item * box * (box / 2 + 1);
    float power = 0;
    share_sites(team, box / 2 + 1, box, 1, [&](int column, int row, int /*z*/, std::int64_t within) {
      const float x = frequencies.x(column);
      const float y = frequencies.y(row);
      const Complex value =
          x * x + y * y < nyquist * nyquist ? map(view, x * voxel, y * voxel) : Complex{0, 0};
      const float gain = frequencies.gain(transfer, x, y, defocus);
      power += squared(value) * gain * gain * (column == 0 ? 1.0F : 2.0F);
      slice[within] = (column + row) % 2 == 0 ? value : value * -1;  // moves it to the box's centre
    });
    power = team.reduce(power, Plus());
    if (team.rank() == 0) terms[item] = {power > 0 ? 1 / (std::sqrt(power) * static_cast<float>(box)) : 0, 0};
  }
};

Stack stack_around(Context& context, const Piece& piece) {
  auto state =
      std::make_shared<StackState>(state_of(context).store, piece.shape(), Domain::real, piece.count);
  state->place(0, piece);
  return Internals::make<Stack>(std::move(state));
}

Piece axes_of(Context& context, std::span<const Orientation> directions) {
  std::vector<float> floats;
  for (const Orientation& direction : directions) {
    const ViewAxes view = view_axes(direction);
    floats.insert(floats.end(), view.x.begin(), view.x.end());
    floats.insert(floats.end(), view.y.begin(), view.y.end());
  }
  return piece_of(stack_of_rows(context, floats, std::ssize(floats)), 0);
}

}  // namespace

SearchTally scan_part(const SearchInputs& inputs, std::int64_t first, std::int64_t count) {
  const auto& [context, image, model, plan] = inputs;
  const PixelGrid& sampling = plan.screen.sampling;
  const OrientationGrid& grid = plan.screen.orientations;
  const double defocus = plan.screen.defoci[first / grid.size()];
  const std::int64_t side =
      fast_length(std::lround(model.support * image.voxel / std::min(sampling.x, sampling.y)) + 2);
  const Shape box{side, side};
  const RadialCurve curve = cut_off(product(image.whitening, plan.screen_gain), sampling.nyquist());
  Scan scan(context, filtered(context, image.spectrum, sampling, curve, image.ctf, defocus), box,
            Keeps::best);

  const auto& store = state_of(context).store;
  const Piece gains = to_piece(context, curve);
  const std::int64_t start = first % grid.size();
  const Piece directions =
      axes_of(context, std::span(grid.directions)
                           .subspan(start / grid.turns, divide_up(start % grid.turns + count, grid.turns)));
  const std::int64_t limit = std::min<std::int64_t>(batch_limit(context, 3 * spectrum_bytes(box)), 2048);
  for (std::int64_t done = 0; done < count; done += limit) {
    const Piece templates = new_piece(store, box, Domain::real, std::min(limit, count - done));
    const Piece terms = new_piece(store, {2}, Domain::real, templates.count);
    {
      Step step(context);
      const auto map = step.read(model.spectrum.piece);
      const auto axes = step.read(directions);
      const auto gain = step.read(gains);
      const auto pixels = step.overwrite(templates);
      const auto scales = step.overwrite(terms);
      const auto slices = step.scratch<Complex>(spectrum_shape(box).size() * templates.count);
      const InverseFft inverse(step, box, templates.count);
      step.begin();
      for_each_team(step.executor(), templates.count, 4 * box.size(),
                    SliceTemplates{model.spectrum.sampler(map),
                                   static_cast<float>(image.voxel),
                                   reinterpret_cast<const ViewAxes*>(axes.get()),
                                   grid.turns,
                                   start % grid.turns + done,
                                   static_cast<int>(side),
                                   {sampling, box},
                                   static_cast<float>(sampling.nyquist() - curve_frequency(1)),
                                   {gain.get(), image.ctf},
                                   static_cast<float>(defocus),
                                   slices.get(),
                                   reinterpret_cast<ScoreTerms*>(scales.get())});
      inverse(slices.get(), pixels.get());
    }
    const Stack scales = stack_around(context, terms);
    scan.add(stack_around(context, templates), &scales);
  }

  const ScanMaps maps = scan.maps();
  SearchTally tally{maps.best.to_vector(), {}};
  tally.which.reserve(tally.best.size());
  for (const float which : maps.which.to_vector())
    tally.which.push_back(first + static_cast<std::uint32_t>(which));
  return tally;
}

}  // namespace imgcache::detail
