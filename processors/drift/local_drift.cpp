#include "drift/local_drift.hpp"

#include <imgcache/core/error.hpp>
#include <imgcache/image/select.hpp>
#include <numeric>

#include "drift/power_model.hpp"
#include "drift/sightings.hpp"
#include "drift/smooth_field.hpp"
#include "drift/tracking.hpp"

namespace imgcache::detail {
namespace {

/// Each frame has a field of its own. A sample of the frames is fitted to itself, which gives the reference
/// and the prior, and then every frame is fitted to that.
class LocalFit {
 public:
  LocalFit(Context& context, Shape frame, const LapseReducer& reduce, int halvings, std::int64_t patches)
      : context_(context),
        reduce_(reduce),
        halvings_(halvings),
        shape_{frame.nx >> halvings, frame.ny >> halvings},
        patches_(patch_grid({}, shape_, {2 * shape_.nx / (patches + 1), 2 * shape_.ny / (patches + 1)},
                            {patches, patches}, 0.25)),
        band_(context, patches_.size),
        kind_{.bumps = static_cast<int>(patches) + 1},
        nodes_(3 * static_cast<int>(patches) + 1) {}

  Shape reduced_shape() const { return shape_; }

  /// Returns the fields at the nodes, as Drift::local has them. The first call is for the sample.
  std::vector<std::vector<float>> fit(const Stack& frames, std::span<const Drift> drift, bool foreign) {
    const bool is_sample = !modes_;
    const Series series(context_, reduce_(frames, halvings_), unit_, foreign);
    std::array<Matrix, 2> sizes;
    std::array<Matrix, 2> field{Matrix(frames.size(), patches_.count()),
                                Matrix(frames.size(), patches_.count())};
    std::optional<PlacedBands> placed;
    // The band widens as the patches come closer. They are cut again where they were found.
    for (std::size_t stage = 0; stage < widths.size(); ++stage) {
      if (stage == 0 || stage + 2 >= widths.size()) {
        placed = cut_bands(context_, series.frames, band_, patches_, positions_in(drift, field));
        placed->members.assign(frames.size(), is_sample);
      }
      for (int step = 0; step < 3; ++step) {
        placed->positions = positions_in(drift, field);
        if (is_sample) update_reference(*placed, stage, step == 0);
        RingWeights weights = weights_;
        weights.of_ring.resize(band_.rings_within(widths[stage]));
        const auto slopes = slopes_of(context_, band_, *placed, sum_, weights);
        if (is_sample && step == 0 && stage % 2 == 0) modes_.emplace(kind_, shape_, patches_, slopes);
        const ModeEvidence evidence = weigh(*placed, slopes, weights, field);
        if (is_sample) deviation_ = evidence.best_prior().deviation;
        for (int axis = 0; axis < 2; ++axis) {
          sizes[axis] = evidence.sizes(axis, deviation_);
          field[axis] = sizes[axis] * transposed(modes_.value().at_patches());
        }
      }
    }
    if (is_sample) {
      placed.value().positions = positions_in(drift, field);
      update_reference(*placed, widths.size() - 1, true);
    }
    return at_nodes(sizes);
  }

 private:
  static constexpr std::array widths{0.15, 0.3, 0.6, 1.0, 1.0};

  std::vector<Point> positions_in(std::span<const Drift> drift, const std::array<Matrix, 2>& field) const {
    std::vector<Point> positions;
    for (std::int64_t frame = 0; frame < std::ssize(drift); ++frame) {
      for (std::int64_t patch = 0; patch < patches_.count(); ++patch) {
        positions.push_back({std::ldexp(drift[frame].dx, -halvings_) + field[0](frame, patch),
                             std::ldexp(drift[frame].dy, -halvings_) + field[1](frame, patch)});
      }
    }
    return positions;
  }

  void update_reference(const PlacedBands& sample, std::size_t stage, bool measures) {
    sum_ = sum_bands(context_, band_, sample, measures ? band_.rings() : band_.rings_within(widths[stage]));
    if (!measures) return;
    model_.emplace(context_, band_, sample, sum_, weights_.pattern);
    weights_ = model_->weights();
  }

  /// Whether most of a patch lies within its frame.
  bool is_inside(std::int64_t patch, const Point& moved) const {
    const Offset corner = patches_.corners[patch];
    for (int axis = 0; axis < 2; ++axis) {
      const double start = static_cast<double>(axis == 0 ? corner.x : corner.y) + moved[axis];
      const auto length = static_cast<double>(side_of(patches_.size, axis));
      if (start < -length / 3 || start + length * 2 / 3 > static_cast<double>(side_of(shape_, axis)))
        return false;
    }
    return true;
  }

  ModeEvidence weigh(const PlacedBands& placed, const std::vector<PeakSlope>& slopes,
                     const RingWeights& weights, const std::array<Matrix, 2>& field) const {
    // The patches overlap, so each pixel counts about twice.
    constexpr double independence = 0.5;
    const FieldModes& modes = modes_.value();
    const std::int64_t frames = placed.bands.size();
    const std::int64_t count = patches_.count();
    const double expected = model_.value().expected_curvature(weights, nullptr) * static_cast<double>(count);
    // Members move at the same time.
    const double caution =
        placed.members[0] ? static_cast<double>(frames) / static_cast<double>(frames - 1) : 1;
    std::array pulls{Matrix(frames, count), Matrix(frames, count)};
    ModeEvidence evidence{{}, Matrix(frames, std::ssize(modes.curvatures()))};
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      const auto own = slopes.begin() + frame * count;
      const PeakSlope all = std::accumulate(own, own + count, PeakSlope());
      const double curvature = caution * std::max((all.curvature[0] + all.curvature[1]) / 2.0, expected);
      for (std::int64_t patch = 0; patch < count; ++patch) {
        const bool counts = is_inside(patch, placed.positions[frame * count + patch]);
        const double usual = curvature * modes.shares()[patch];
        for (int axis = 0; axis < 2; ++axis) {
          // A patch that is far brighter than usual must not overshoot.
          const double restraint = usual / std::max<double>({usual, own[patch].curvature[axis], 1e-30});
          pulls[axis](frame, patch) = independence * ((counts ? own[patch].gradient[axis] * restraint : 0) +
                                                      usual * field[axis](frame, patch));
        }
      }
      for (std::int64_t mode = 0; mode < evidence.curvatures.columns; ++mode)
        evidence.curvatures(frame, mode) = independence * curvature * modes.curvatures()[mode];
    }
    evidence.pulls = {pulls[0] * modes.at_patches(), pulls[1] * modes.at_patches()};
    return evidence;
  }

  std::vector<std::vector<float>> at_nodes(const std::array<Matrix, 2>& sizes) const {
    const Matrix modes = modes_.value().at_nodes(nodes_, {});
    const std::array values{sizes[0] * modes, sizes[1] * modes};
    std::vector<std::vector<float>> fields(sizes[0].rows);
    for (std::int64_t frame = 0; frame < sizes[0].rows; ++frame) {
      for (std::int64_t node = 0; node < modes.columns; ++node) {
        for (const Matrix& along : values)
          fields[frame].push_back(static_cast<float>(std::ldexp(along(frame, node), halvings_)));
      }
    }
    return fields;
  }

  Context& context_;
  const LapseReducer& reduce_;
  int halvings_;
  Shape shape_;
  Windows patches_;
  FrequencyBand band_;
  FieldKind kind_;
  int nodes_;
  double unit_ = 0;

  // What the sample gave.
  BandSum sum_;
  std::optional<PowerModel> model_;
  RingWeights weights_;
  std::optional<FieldModes> modes_;
  double deviation_ = 0;
};

}  // namespace

void add_local_drift(Context& context, const Stack& frames, std::int64_t patches, std::int64_t origin,
                     bool foreign, const LapseReducer& reduce, std::vector<Drift>& drift) {
  constexpr std::int64_t least_to_halve = 96;
  const std::int64_t patch = 2 * shortest_side(frames.shape()) / (patches + 1);
  LocalFit fit(context, frames.shape(), reduce, patch >= least_to_halve ? 1 : 0, patches);

  std::vector<std::int64_t> found;
  for (std::int64_t i = 0; i < frames.size(); ++i) {
    if (drift[i].status == Status::ok) found.push_back(i);
  }
  if (found.size() < 2) return;
  const std::int64_t count = std::min(std::ssize(found), block_frames(fit.reduced_shape(), reference_frames));
  std::vector<std::int64_t> sample;
  std::vector<Drift> sample_drift;
  for (std::int64_t i = 0; i < count; ++i) {
    sample.push_back(found[i * std::ssize(found) / count]);
    sample_drift.push_back(drift[sample.back()]);
  }
  auto fields = fit.fit(select(context, frames, sample), sample_drift, foreign);

  const std::int64_t block = block_frames(fit.reduced_shape(), 128);
  for (std::int64_t first = 0; count < std::ssize(found) && first < frames.size(); first += block) {
    const Stack part = frames.slice(first, std::min(first + block, frames.size()));
    for (std::int64_t i = first;
         auto& field : fit.fit(part, std::span(drift).subspan(first, part.size()), foreign && first == 0))
      drift[i++].local = std::move(field);
  }
  // Those of the sample were each fitted to the others, not to a sum that holds its own noise.
  for (std::int64_t i = 0; i < count; ++i) drift[sample[i]].local = std::move(fields[i]);

  const std::vector<float> zero = drift[origin].local;
  for (Drift& own : drift) {
    if (own.status != Status::ok) own.local = zero;
    std::ranges::transform(own.local, zero, own.local.begin(), std::minus());
  }
}

}  // namespace imgcache::detail
