#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "fft/split.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "search/patches.hpp"

namespace imgcache::detail {
namespace {

/// Puts each centre on pixel 0. The image wraps, as it does in the scan.
struct CutPatches {
  Pixels image;
  const Int3* centres;
  int side;
  float* patches;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto pixel = [&](int centre, int place, int length) {
      const int rest = (centre + signed_index(place, side)) % length;
      return rest < 0 ? rest + length : rest;
    };
    const Int3 centre = centres[site.image];
    patches[site.flat] =
        image(0, pixel(centre.x, site.x, image.shape.x), pixel(centre.y, site.y, image.shape.y), 0);
  }
};

struct TrialSums {
  TrialScores cross;
  float power;

  IMGCACHE_PORTABLE TrialSums operator+(TrialSums other) const {
    IMGCACHE_UNROLL
    for (std::size_t i = 0; i < 9; ++i) other.cross[i] += cross[i];
    other.power += power;
    return other;
  }
};

template <bool Subtracts>
struct ScoreTrials {
  SliceSampler map;
  float voxel;
  Transfer transfer;
  int side;
  BoxFrequencies frequencies;
  float band;
  int reach;  ///< the band's, in columns and rows
  float spacing;
  const Trial* trials;
  Complex* spectra;
  TrialScores* scores;

  /// Calls `visit(the patch's value, the template's, column, row)` within the band.
  template <class Team, class Visit>
  IMGCACHE_INLINE void for_band(Team team, const Trial& trial, Visit visit) const {
    Complex* const patch = spectra + std::int64_t{trial.patch} * side * (side / 2 + 1);
    const MapPose& at = trial.pose;
    const float each = 1 / static_cast<float>(side);
    share_sites(team, reach + 1, 2 * reach + 1, 1,
                [&](int column, int line, int /*z*/, std::int64_t /*within*/) IMGCACHE_FUSED {
                  const int row = wrap(line - reach, side);
                  const float x = frequencies.x(column);
                  const float y = frequencies.y(row);
                  if (x * x + y * y > band * band) return;
                  const float u = static_cast<float>(column) * each;
                  const float v = static_cast<float>(line - reach) * each;
                  visit(patch[row * (side / 2 + 1) + column],
                        map(at.view, x * voxel, y * voxel) *
                            (unit_turn(-u * at.x - v * at.y) * frequencies.gain(transfer, x, y, at.defocus)),
                        u, v);
                });
  }

  template <class Team>
  IMGCACHE_PORTABLE void operator()(Team team, std::int64_t item) const {
    const Trial trial = trials[item];
    TrialSums sums{};
    for_band(team, trial, [&](Complex patch, Complex model, float u, float v) IMGCACHE_FUSED {
      const float twice = u > 0 ? 2.0F : 1.0F;  // for the half that is not stored
      const Complex across = unit_turn(u * spacing);
      const Complex down = unit_turn(v * spacing);
      const Complex middle = patch * conj(model) * twice;
      const Complex rows[] = {middle * conj(down), middle, middle * down};
      IMGCACHE_UNROLL
      for (std::size_t i = 0; i < 3; ++i) {
        sums.cross[3 * i] += rows[i].re * across.re + rows[i].im * across.im;
        sums.cross[3 * i + 1] += rows[i].re;
        sums.cross[3 * i + 2] += rows[i].re * across.re - rows[i].im * across.im;
      }
      sums.power += squared(model) * twice;
    });
    sums = team.reduce(sums, Plus());
    if constexpr (Subtracts) {
      const float height = sums.power > 0 ? sums.cross[4] / sums.power : 0;
      for_band(team, trial, [&](Complex& patch, Complex model, float /*u*/, float /*v*/) {
        patch = patch - model * height;
      });
    } else if (team.rank() == 0) {
      const float scale = sums.power > 0 ? 1 / (std::sqrt(sums.power) * static_cast<float>(side)) : 0;
      IMGCACHE_UNROLL
      for (std::size_t i = 0; i < 9; ++i) scores[item][i] = sums.cross[i] * scale;
    }
  }
};

}  // namespace

Shape patch_box(const SearchInputs& inputs) {
  const auto& [context, image, model, plan] = inputs;
  const double support = model.support * image.voxel;
  const double spread =
      std::min(image.ctf.spread(band_of(image.shares, 0.9), plan.exact.defoci.back()), support);
  const std::int64_t side = fast_length(std::lround((support + 2 * spread) / image.fine.x) + 4);
  return {side, side};
}

Patches::Patches(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> centres,
                 int most_trials)
    : image_(inputs.image),
      model_(inputs.model),
      box_(patch_box(inputs)),
      band_(static_cast<float>(band_of(product(image_.shares, product(gain, gain)), 0.997))),
      step_(inputs.context),
      map_(step_.read(model_.spectrum.piece)),
      whitening_(step_.read(to_piece(inputs.context, product(image_.whitening, gain)))),
      spectra_(step_.scratch<Complex>(spectrum_shape(box_).size() * std::ssize(centres))),
      trials_(step_.scratch<Trial>(most_trials * std::ssize(centres))),
      scores_(step_.scratch<TrialScores>(most_trials * std::ssize(centres))) {
  const std::int64_t count = std::ssize(centres);
  for (const auto& [centre, score] : centres)
    centres_.push_back({static_cast<int>(std::lround(centre.x)), static_cast<int>(std::lround(centre.y))});
  const auto pixels = step_.read(piece_of(image_.pixels, 0));
  const auto places = step_.scratch<Int3>(count);
  const auto patches = step_.scratch<float>(box_.size() * count);
  const ForwardFft transform(step_, box_, count);
  step_.begin();
  step_.upload(places.get(), centres_);
  for_each(step_.executor(), box_, count,
           CutPatches{{pixels.get(), to_int3(image_.fine.shape)},
                      places.get(),
                      static_cast<int>(box_.nx),
                      patches.get()});
  transform(patches.get(), spectra_.get());
}

template <bool Subtracts>
void Patches::run(std::vector<Trial> trials, float spacing) {
  for (Trial& trial : trials) {
    trial.pose.x -= static_cast<float>(centres_[trial.patch].x);
    trial.pose.y -= static_cast<float>(centres_[trial.patch].y);
  }
  step_.upload(trials_.get(), trials);
  const BoxFrequencies frequencies(image_.fine, box_);

  const auto side = static_cast<int>(box_.nx);
  const int reach =
      std::min(static_cast<int>(band_ / std::min(frequencies.step_x, frequencies.step_y)), side / 2 - 1);
  for_each_team(step_.executor(), std::ssize(trials), 16 * reach * reach,
                ScoreTrials<Subtracts>{model_.spectrum.sampler(map_),
                                       static_cast<float>(image_.voxel),
                                       {whitening_.get(), image_.ctf},
                                       side,
                                       frequencies,
                                       band_,
                                       reach,
                                       spacing,
                                       trials_.get(),
                                       spectra_.get(),
                                       scores_.get()});
}

std::vector<TrialScores> Patches::scores(const std::vector<Trial>& trials, float spacing) {
  if (trials.empty()) return {};
  run<false>(trials, spacing);
  return step_.download(scores_.get(), std::ssize(trials));
}

void Patches::subtract(const std::vector<Trial>& trials) {
  if (!trials.empty()) run<true>(trials, 0);
}

void with_patches(const SearchInputs& inputs, const RadialCurve& gain, std::span<const Lead> leads,
                  int most_trials, const std::function<void(Patches&, std::span<const Lead>)>& work) {
  const std::int64_t limit =
      std::min<std::int64_t>(batch_limit(inputs.context, 3 * spectrum_bytes(patch_box(inputs))), 4096);
  in_batches(inputs.context, std::ssize(leads), limit, [&](std::int64_t first, std::int64_t count) {
    Patches patches(inputs, gain, leads.subspan(first, count), most_trials);
    work(patches, leads.subspan(first, count));
  });
}

}  // namespace imgcache::detail
