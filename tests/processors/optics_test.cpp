// What each particle's own header decides: its offset, its pixel size and its CTF.

#include <cmath>
#include <complex>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr Shape box{48, 48};
constexpr int count = 8;

template <class Change>
void change_header(Stack& stack, std::int64_t position, Change change) {
  Header header = stack.header(position);
  change(header);
  stack.set_header(position, header);
}

void expect_pose(const Alignment& found, std::int64_t reference, const Pose& pose, double degrees = 0.5,
                 double pixels = 0.1) {
  EXPECT_EQ(found.reference, reference);
  EXPECT_EQ(found.pose.mirror, pose.mirror);
  EXPECT_NEAR(std::remainder(found.pose.alpha - pose.alpha, 360), 0, degrees);
  EXPECT_LE(std::abs(offset_of(found.pose) - offset_of(pose)), pixels);
}

class OwnOptics : public ProcessorTest {
 protected:
  static Pose pose(int i) { return some_pose(i, 2, i % 3 == 1); }
  static Batch posed() {
    return generate(count, [](int i) { return blobs(box, i % 2, pose(i)); });
  }
  Stack references() { return stack(blob_references(box, 2)); }

  Stack averaged(const Stack& images, const std::vector<Alignment>& found,
                 const Preprocessing& options = {}) {
    Averager averager(context(), images, 2, options);
    averager.add(images, found);
    return averager.averages();
  }

  /// Whole pixels; every fourth particle has none.
  static Offset known(int i) { return i % 4 == 0 ? Offset() : Offset{i % 2 == 0 ? 9 : -8, 10 - 3 * i}; }

  /// The same particles, moved round their boxes by known(), which their headers give only roughly.
  Stack off_centre(const Stack& centred) {
    const Batch before = to_batch(centred);
    Stack moved = stack(generate(count, [&](int i) {
      return tabulate(box, [&](Offset p) {
        return before[i].at({(p.x - known(i).x + box.nx) % box.nx, (p.y - known(i).y + box.ny) % box.ny});
      });
    }));
    for (int i = 0; i < count; ++i) {
      Header header = centred.header(i);
      if (i % 4 != 0) header.set("particle_offset", std::vector{known(i).x + 0.4, known(i).y - 0.3});
      moved.set_header(i, header);
    }
    return moved;
  }

  static void expect_moved(const Alignment& found, const Alignment& centred, int i) {
    const auto offset = offset_of(centred.pose) + std::complex<double>(known(i).x, known(i).y);
    expect_pose(found, centred.reference,
                pose_at(centred.pose.alpha, offset.real(), offset.imag(), centred.pose.mirror), 0.05, 0.02);
    EXPECT_NEAR(found.score, centred.score, 1e-3);
  }
};

TEST_P(OwnOptics, TheSearchIsCentredOnAKnownOffsetAndThePoseHoldsTheWholeShift) {
  const Batch clean = posed();
  const Stack plain = stack(generate(count, [&](int i) { return with_noise(clean[i], 0.2, i); }));
  const Stack seen =
      with_ctfs(stack(generate(count, [&](int i) { return imaged(clean[i], some_ctf(i), 0.2, i); })));
  for (const Stack& centred : {plain, seen}) {
    const Stack moved = off_centre(centred);
    for (AlignOptions options :
         {AlignOptions{}, AlignOptions{.exact = true}, AlignOptions{.method = AlignMethod::footprint},
          AlignOptions{.preprocessing = {.diameter = 36, .bin = 2}}}) {
      options.max_shift = 3;
      const auto expected = Aligner(context(), centred, references(), options).top(centred, 2);
      const auto found = Aligner(context(), moved, references(), options).top(moved.slice(1, count), 2);
      for (int i = 1; i < count; ++i) {
        expect_moved(found.at(i - 1).at(0), expected[i].at(0), i);
        expect_moved(found.at(i - 1).at(1), expected[i].at(1), i);
        if (options.method == AlignMethod::exhaustive) expect_pose(expected[i][0], i % 2, pose(i), 3, 0.5);
      }
    }
  }
}

TEST_P(OwnOptics, TheShiftLimitCountsFromTheKnownOffset) {
  Image particle = image(blobs(box, 0, pose_at(40, 9, -1)));
  particle.header().set("particle_offset", std::vector{6.0, 0.0});
  const Alignment found = align(context(), particle, references(), {.max_shift = 2});
  EXPECT_NEAR(offset_of(found.pose).real(), 8, 1e-3);
}

TEST_P(OwnOptics, AnOffsetOutsideTheBoxCountsAsNone) {
  for (const double x : {25.0, -1e30, not_a_number}) {
    Image particle = image(blobs(box, 0, pose(0)));
    particle.header().set("particle_offset", std::vector{x, 7.0});
    expect_pose(align(context(), particle, references(), {.max_shift = 3}), 0, pose(0));
  }
}

TEST_P(OwnOptics, AveragesAndClassesTakeAParticleWhereItIs) {
  const Stack centred = stack(posed());
  const Stack moved = off_centre(centred);
  const Preprocessing masked{.diameter = 34};
  const auto middle = [&](const Stack& averages) { return clip(context(), averages, {16, 16}); };
  const auto averages = [&](const Stack& images) {
    return middle(averaged(images, align(context(), images, references(), {.max_shift = 3}), masked));
  };
  EXPECT_TRUE(agrees(averages(moved), to_batch(averages(centred)), 1e-3));

  const ClassifyOptions options{.iterations = 4, .max_shift = 3, .mirror = true, .preprocessing = masked};
  const Classification expected = classify(context(), centred, 2, options);
  const Classification found = classify(context(), moved, 2, options);
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(found.poses[i].reference, expected.poses[i].reference);
    const auto whole = offset_of(expected.poses[i].pose) + std::complex<double>(known(i).x, known(i).y);
    EXPECT_LT(std::abs(offset_of(found.poses[i].pose) - whole), 0.3);
  }
  EXPECT_TRUE(agrees(middle(found.averages), to_batch(middle(expected.averages)), 0.05));
}

TEST_P(OwnOptics, OneParticleOfAnotherPixelSizeIsFoundAnywhere) {
  constexpr int odd = 101;
  const Pose far = pose_at(70, 7, -6);
  for (const bool first_is_known : {true, false}) {
    Stack images = with_pixel_size(Stack(cache(), box, 400), 2);
    if (!first_is_known) images.set_header(0, {});
    Image particle = image(draw_blobs(box, blob_parts(36, 1), far));
    particle.header().set_pixel_size(2 * 48.0 / 36);
    particle.header().set("particle_offset", std::vector{6.0, -5.0});
    images.set(odd, particle);
    Aligner aligner(context(), images, with_pixel_size(references(), 2), {.max_shift = 3});
    const auto found = aligner.align(images.slice(odd - 1, odd + 2));
    expect_pose(found.at(1), 1, far);
    EXPECT_GT(found[1].score, 0.99);
    EXPECT_THAT(aligner.notes(), Contains(HasSubstr("is not the first's")));

    Averager averager(context(), images, 2);
    averager.add(images.slice(odd - 1, odd + 2), found);
    EXPECT_GT(ccf_peaks(context(), averager.averages()[1], references()[1]).score, 0.99);
  }
}

TEST_P(OwnOptics, EachReferenceHasItsOwnPixelSize) {
  Stack mixed = with_pixel_size(stack({blobs(box, 0), draw_blobs(box, blob_parts(36, 1))}), 2);
  change_header(mixed, 1, [](Header& header) { header.set_pixel_size(2 * 48.0 / 36); });
  const Stack images = with_pixel_size(stack(posed()), 2);
  Aligner aligner(context(), images, mixed, {.max_shift = 3});
  EXPECT_THAT(aligner.notes(), testing::ElementsAre(HasSubstr("some of the references are rescaled")));
  for (int i = 0; const Alignment& found : aligner.align(images)) {
    expect_pose(found, i % 2, pose(i));
    EXPECT_GT(found.score, 0.99);
    ++i;
  }
}

TEST_P(OwnOptics, AGivenPixelSizeOfOneIsNoPlaceholder) {
  const Stack coarse = with_pixel_size(stack({draw_blobs(box, blob_parts(36, 0))}), 48.0 / 36);
  const Alignment found =
      align(context(), image(blobs(box, 0, pose(0))), coarse, {.preprocessing = {.pixel_size = 1}});
  expect_pose(found, 0, pose(0));
  EXPECT_GT(found.score, 0.99);
}

TEST_P(OwnOptics, CorrectedParticlesAreNotCorrectedAgain) {
  const Stack plain = stack(posed());
  Stack corrected = stack(posed());
  for (int i = 0; i < count; ++i)  // they need no pixel size
    change_header(corrected, i,
                  [&](Header& header) { header.set_ctf(some_ctf(i, CtfCorrection::corrected)); });
  const auto expected = align(context(), plain, references());
  for (const CtfMode mode : {CtfMode::automatic, CtfMode::weight, CtfMode::flip}) {
    const Preprocessing options{.ctf = mode};
    const auto found = align(context(), corrected, references(), {.preprocessing = options});
    for (int i = 0; i < count; ++i) EXPECT_EQ(found.at(i).pose, expected[i].pose);
    EXPECT_EQ(averaged(corrected, found, options).to_vector(), averaged(plain, found).to_vector());
  }
  EXPECT_EQ(classify(context(), corrected, 2, {.iterations = 2}).averages.to_vector(),
            classify(context(), plain, 2, {.iterations = 2}).averages.to_vector());
}

TEST_P(OwnOptics, EachParticleHasItsOwnCorrection) {
  const std::array kinds = {CtfCorrection::corrected, CtfCorrection::none, CtfCorrection::phase_flipped,
                            CtfCorrection::premultiplied};
  const Batch clean = posed();
  Stack images = with_ctfs(stack(generate(count, [&](int i) {
    return i % 4 == 0 ? with_noise(clean[i], 0.02, i) : imaged(clean[i], some_ctf(i, kinds[i % 4]), 0.02, i);
  })));
  for (int i = 0; i < count; ++i)
    change_header(images, i, [&](Header& header) { header.set_ctf(some_ctf(i, kinds[i % 4])); });
  const auto found = align(context(), images, references(), {.max_shift = 3});
  for (int i = 0; i < count; ++i) expect_pose(found.at(i), i % 2, pose(i));
  const Stack averages = averaged(images, found);
  for (int kind = 0; kind < 2; ++kind)
    EXPECT_GT(ccf_peaks(context(), averages[kind], references()[kind]).score, 0.97);
}

TEST_P(OwnOptics, ACtfThatOnlySomeParticlesHaveIsRefusedInAnyOrder) {
  for (const int bare : {0, 5}) {
    Stack images = with_ctfs(stack(posed()));
    change_header(images, bare, [](Header& header) { header.erase("ctf"); });
    const std::vector<Alignment> given(count, {0});
    EXPECT_THAT([&] { align(context(), images, references()); }, is_refused_with("--ctf none"));
    EXPECT_THAT([&] { averaged(images, given); }, is_refused_with("--ctf none"));
    EXPECT_THAT([&] { classify(context(), images, 2); }, is_refused_with("--ctf none"));
    EXPECT_NO_THROW(averaged(images, given, {.ctf = CtfMode::none}));
  }
}

TEST_P(OwnOptics, ACtfNeedsItsOwnParticlesPixelSize) {
  for (const int bare : {0, 5}) {
    Stack images = with_ctfs(stack(posed()));
    change_header(images, bare, [](Header& header) { header.erase("apix_x"); });
    EXPECT_THAT([&] { align(context(), images, references()); }, is_refused_with("--pixel-size"));
    EXPECT_NO_THROW(align(context(), images, references(), {.preprocessing = {.pixel_size = 2.5}}));
  }
}

TEST_P(OwnOptics, DerivedImagesKeepTheRowOrderAndNothingOfOneParticle) {
  Header expected;
  expected.set("imgcache.bottom_up", std::int64_t{1});
  expected.set_pixel_size(micrograph_pixel);
  Stack images = off_centre(with_ctfs(stack(posed()))).slice(1, count);
  for (int i = 0; i < images.size(); ++i) {
    change_header(images, i, [](Header& header) {
      header.set("imgcache.bottom_up", std::int64_t{1});
      header.set("xform.align2d", to_transform({30}));
    });
  }
  EXPECT_TRUE(ccf(context(), images).header(1) == expected);
  for (const Stack& averages : {averaged(images, std::vector<Alignment>(images.size(), {0})),
                                classify(context(), images, 2, {.iterations = 1}).averages}) {
    Header header = averages.header(1);
    header.erase("ptcl_repr");
    EXPECT_TRUE(header == expected);
  }
  EXPECT_TRUE(transform(context(), images[0], {10}).header().contains("imgcache.bottom_up"));
  EXPECT_TRUE(clip(context(), images[0], {8, 8}).header().contains("imgcache.bottom_up"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(OwnOptics);

}  // namespace
}  // namespace imgcache::test
