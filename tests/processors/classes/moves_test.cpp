#include "classify/moves.hpp"

#include <gtest/gtest.h>

namespace imgcache::test {
namespace {

using ClassMoves = std::vector<detail::ClassMove>;
using ClassShapes = std::vector<detail::ClassShape>;

detail::ClassShape view_class(double size) { return {.size = size, .snr = 40, .mass = 1, .density = 1}; }
detail::ClassShape faint_class(double size) { return {.size = size, .snr = 2, .distance = 9}; }
detail::ClassShape dense_class(double size, double density) {
  return {.size = size, .snr = 200, .mass = 1, .density = density, .distance = 4};
}

ClassMoves moves_for(const ClassShapes& shapes, std::int64_t wanted,
                     std::vector<detail::Misfit> misfits = {}) {
  misfits.resize(shapes.size());
  return detail::choose_moves(
      shapes, [&](const auto& /*chosen*/) { return misfits; }, wanted);
}

TEST(ChosenMoves, RefillEmptyAndAllButEmptyClassesFromTheLargest) {
  EXPECT_EQ(moves_for({view_class(300), {}, view_class(500), view_class(3), view_class(200)}, 5),
            (ClassMoves{{1, 2}, {3, 0}}));
  EXPECT_EQ(moves_for({view_class(100), view_class(90), view_class(20)}, 3), ClassMoves());
}

TEST(ChosenMoves, SplitAClassOnceAndNeverOneParticle) {
  EXPECT_EQ(moves_for({{}, view_class(90), {}}, 3).size(), 1);
  EXPECT_EQ(moves_for({view_class(1), {}, view_class(1)}, 3), ClassMoves());
  EXPECT_EQ(moves_for({view_class(7)}, 1), ClassMoves());
}

TEST(ChosenMoves, GiveUpOneOfTwoLikeClassesWhereASplitGainsMore) {
  const ClassShapes shapes = {view_class(60), view_class(100), view_class(40), view_class(100)};
  std::vector<detail::Misfit> misfits = {{2, 50}, {3, 900}, {0, 50}, {1, 900, 400}};
  EXPECT_EQ(moves_for(shapes, 4, misfits), (ClassMoves{{2, 3}}));
  misfits[3].excess = 40;
  EXPECT_EQ(moves_for(shapes, 4, misfits), ClassMoves());
  EXPECT_EQ(moves_for(shapes, 3, misfits), (ClassMoves{{2, -1}})) << "there is room for only three";
}

TEST(ChosenMoves, TakeClassesFromEmptyIceButNotFromAnotherMolecule) {
  const ClassShapes ice = {view_class(300), faint_class(100), faint_class(90), faint_class(80)};
  EXPECT_EQ(moves_for(ice, 3), (ClassMoves{{3, 0}}));
  EXPECT_EQ(moves_for({view_class(300), dense_class(100, 3), dense_class(150, 4), dense_class(200, 5)}, 4),
            ClassMoves());
}

TEST(ChosenMergers, JoinFaintJunkFirstAndThenTheLikestOfTheRest) {
  const ClassShapes shapes = {view_class(10),     faint_class(900),  dense_class(30, 3),  view_class(12),
                              dense_class(40, 9), faint_class(1000), dense_class(50, 3.2)};
  using Joins = std::vector<std::int64_t>;
  EXPECT_EQ(detail::choose_mergers(shapes, 7), (Joins{0, 1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(detail::choose_mergers(shapes, 5), (Joins{0, 5, 6, 3, 4, 5, 6}));
  EXPECT_EQ(detail::choose_mergers(shapes, 3), (Joins{0, 5, 5, 3, 5, 5, 5}));
}

}  // namespace
}  // namespace imgcache::test
