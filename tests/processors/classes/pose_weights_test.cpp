#include "classify/pose_weights.hpp"

#include <numbers>
#include <numeric>

#include "../fixture.hpp"
#include "classify/class_images.hpp"
#include "classify/class_model.hpp"

namespace imgcache::test {
namespace {

TEST(DiscFunctions, AreOrthonormalOnTheirGrid) {
  const detail::DiscBasis basis(11.5, 20);
  const std::int64_t points = std::ssize(basis.points);
  ASSERT_NEAR(2 * basis.size(), std::pow(std::numbers::pi * 10 / 2, 2), 20) << "Weyl's law";
  for (std::int64_t a = 0; a < 2 * basis.size(); ++a) {
    for (std::int64_t b = 0; b <= a; ++b) {
      const int order = basis.functions[a / 2].order;
      if ((order + basis.functions[b / 2].order) % 2 == 1) continue;  // opposite points cancel
      const float* const first = &basis.values[a * points];
      const float* const second = &basis.values[b * points];
      const double product = 2 * std::inner_product(first, first + points, second, 0.0) - *first * *second;
      ASSERT_NEAR(product, a == b && (order > 0 || a % 2 == 0) ? 1 : 0, 0.03) << a << " " << b;
    }
  }
}

/// The likelihood here is a direct sum over pixels: the noise is white, and the blobs lie within the band.
class PoseWeighting : public ProcessorTest {
 protected:
  static constexpr Shape shape{48, 48};
  static constexpr int classes = 19;
  static constexpr int count = 3;

  static Pixels molecule(int c, const Pose& pose = {}, double spacing = 1) {
    std::vector<Blob> parts = {{std::polar(8.0, 0.0), 3, 1},
                               {std::polar(7.0, 1.5 + 0.2 * c), 3, 0.4 + 0.03 * c}};
    for (Blob& part : parts) part = {part.middle / spacing, part.sigma / spacing, part.height};
    return draw_blobs(shape, parts, pose);
  }
};

TEST_P(PoseWeighting, GivesEachClassItsProbabilityOverAllPoses) {
  const Batch particles =
      generate(count, [&](int i) { return with_noise(molecule(7 * i, some_pose(i, 0.5, i == 1)), 0.5, i); });
  const Stack images = stack(particles);
  const detail::Preprocessor preprocessor("test", images, {});
  const detail::PreparedParticles prepared =
      prepare_particles(context(), images, preprocessor, preprocessor.terms(images), 0.5, 0, 2);
  Batch normalised;
  prepared.restore(context(), count, [&](const Stack& some, std::int64_t /*first*/) {
    std::ranges::copy(to_batch(some), std::back_inserter(normalised));
  });
  constexpr float gain = 0.15F;
  const auto prior = [](int c) { return 1.0F + static_cast<float>(c % 3); };

  std::vector<std::vector<double>> expected(count, std::vector<double>(classes));
  constexpr int angles = 48;
  for (int c = 0; c < classes; ++c) {
    for (int turn = 0; turn < 2 * angles; ++turn) {
      const Pixels seen = molecule(c, {360.0 * turn / angles, 0, 0, turn >= angles});
      for (int i = 0; i < count; ++i) {
        double sum = 0;
        for (std::size_t p = 0; p < seen.values.size(); ++p)
          sum += seen.values[p] * (normalised[i].values[p] - seen.values[p] / 2);
        expected[i][c] += prior(c) * std::exp(gain * sum);
      }
    }
  }

  // One for each number of orders.
  for (const double cycles : {6.5, 12.0, 18.0}) {
    SCOPED_TRACE(cycles);
    const detail::DiscGrid grid(shape, 38, cycles, 0, {1, 1});
    const detail::PoseWeights weights(context(), grid, grid.basis.shells, CtfMode::none);
    std::vector<float> squares;
    detail::Mixture mixture{.favoured = std::vector(classes, 0),
                            .gains = std::vector(grid.basis.shells, gain),
                            .trust = std::vector(grid.basis.shells, 1.0F),
                            .mirror = true};
    for (int c = 0; c < classes; ++c) {
      const int side = grid.basis.side();
      const Pixels square = oracle::clip(molecule(c, {}, grid.spacing), {side, side});
      for (const double value : square.values) squares.push_back(static_cast<float>(value * grid.spacing));
      mixture.log_priors.push_back(std::log(prior(c)));
    }
    mixture.references = to_coefficients(context(), grid.basis, weights.band(), squares);

    for (int i = 0; i < count; ++i) {
      const detail::Weighted found = weights.weigh(prepared, {{i}, {0.5F}, {}}, mixture);
      const double total = std::reduce(expected[i].begin(), expected[i].end());
      const detail::LikeliestPose& pose = found.poses[0];
      EXPECT_NEAR(pose.probability, std::ranges::max(expected[i]) / total, 0.01);
      EXPECT_NEAR(pose.probability, expected[i][pose.of_class] / total, 0.01);
      EXPECT_LT(pose.probability, 0.5) << "or the test would show little";
      const detail::WeightedSums sums(grid.basis, found.sums);
      // Each class and its mirror image are drawn to within one of 16 draws.
      for (int c = 0; c < classes; ++c) EXPECT_NEAR(sums.count(c), expected[i][c] / total, 2.0 / 16);
    }
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(PoseWeighting);

}  // namespace
}  // namespace imgcache::test
