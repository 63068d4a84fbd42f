#pragma once

#include <functional>
#include <optional>

#include "classify/class_model.hpp"
#include "classify/moves.hpp"
#include "classify/rank_share.hpp"

namespace imgcache::detail {

/// The particles of one round. Each rank has prepared its share of them.
struct Cohort {
  RankShare share;
  PreparedParticles own;
  std::vector<Status> statuses;  ///< of all

  std::int64_t size() const { return std::ssize(statuses); }
};

/// Learns classes from mini-batches: each is weighted against the classes that the others have made. All
/// ranks make the same calls. The arguments must outlive it.
class Learner {
 public:
  struct Plan {
    std::int64_t classes;  ///< without the spare ones
    std::int64_t iterations;
    std::uint64_t seed;
    bool mirror;
    /// Is told how many more particles have been weighted, on all ranks.
    std::function<void(std::int64_t)> advance;
  };

  /// The groups of orders that validate() holds out in turn.
  static constexpr int folds = 4;

  Learner(Context& context, const Cohort& cohort, const Preprocessor& preprocessor, const DiscGrid& grid,
          Plan plan);

  // One of these three comes first.
  /// Each class begins as a few particles, as they lie.
  void found();
  /// Each class begins as one of these, which are prepared as particles without a CTF.
  void found(const PreparedParticles& references);
  void restore(Unpacker& from) { model_.restore(from); }

  void save(Packer& to) const { model_.save(to); }
  void iterate(std::int64_t iteration);

  /// After the last iteration. Aligns particles without some of the orders, and sums just those, until each
  /// has had its turn. The particles' noise then has nothing in common.
  WeightedSums validate();
  /// Whether the particles, as they lie, have a mean that noise would not give. Noise is as often dark as
  /// bright, so no alignment and no colour of it can mislead this test.
  bool particles_have_a_mean() const;
  /// The classes as they are now.
  std::vector<ClassShape> shapes() const;

  const Schedule& schedule() const { return schedule_; }
  const ClassModel& model() const { return model_; }
  /// The latest of each of this rank's particles. Its class is -1 until it has one.
  const std::vector<LikeliestPose>& poses() const { return poses_; }

  /// How many particles have been weighted before an iteration, or with -1, by the end of validate().
  std::int64_t work_before(std::int64_t iteration) const;

 private:
  /// At least so many usable particles, if there are, in whole runs.
  std::vector<std::int64_t> first_usable(std::int64_t least) const;
  std::vector<std::int64_t> calibrate(std::int64_t least);
  void compare_with(int shells);
  void move(const std::vector<ClassShape>& shapes);
  void centre(const std::vector<ClassShape>& shapes);
  Mixture blank_mixture(std::int64_t classes) const;
  Mixture mixture_for(MiniBatch batch, std::int64_t iteration) const;
  Visit visit_of(MiniBatch batch, std::int64_t occasion) const;
  /// The positions are in the cohort, and each joins the class that is its number modulo theirs.
  WeightedSums sum_as_they_lie(const std::vector<std::int64_t>& positions, const Mixture& blank) const;
  WeightedSums combined(std::vector<std::int64_t> sums) const;
  std::int64_t size_of(MiniBatch batch) const;

  Context& context_;
  const Cohort& cohort_;
  const DiscGrid& grid_;
  CtfMode ctf_mode_;
  Plan plan_;
  Schedule schedule_;
  ClassModel model_;
  std::optional<PoseWeights> weights_;
  bool has_given_references_ = false;
  std::vector<int> favoured_;  ///< in the last iteration
  std::vector<LikeliestPose> poses_;
};

}  // namespace imgcache::detail
