#include <numbers>

#include "spots.hpp"

namespace imgcache::test {
namespace {

std::int64_t with_status(const std::vector<Drift>& drift, Status status) {
  return std::ranges::count(drift, status, &Drift::status);
}

/// `change(value, pixel, frame)` for every pixel.
template <class Change>
Batch altered(const Batch& frames, Change change) {
  return generate(std::ssize(frames), [&](int i) {
    return tabulate(frames[i].shape, [&](Offset p) { return change(frames[i].at(p), p, i); });
  });
}

}  // namespace

class FindingDrift : public ProcessorTest {
 protected:
  void expect_path(const Batch& frames, const std::vector<Shift>& path, double pixels) {
    const auto drift = find_drift(context(), stack(frames));
    EXPECT_EQ(with_status(drift, Status::ok), std::ssize(frames));
    EXPECT_LT(worst_error(drift, path), pixels);
  }
};

TEST_P(FindingDrift, IsNotHeldBackByEdgesThatDoNotWrap) {
  const auto path = random_walk(6, 4);
  for (const auto& [shape, sigma] :
       {std::pair{Shape{64, 64}, 1.0}, {{75, 58}, 3.0}, {{128, 120}, 6.0}, {{301, 262}, 2.0}}) {
    SCOPED_TRACE(to_string(shape));
    expect_path(series_of(Spots(shape, sigma), path, 0), path, 0.02);
  }
}

TEST_P(FindingDrift, FindsVolumes) {
  const std::vector<Shift> path{{}, {1.3, -2.6, 0.8}, {-3.2, 0.4, -1.7}};
  expect_path(series_of(Spots({36, 33, 14}, 1.5, 8), path, 0.1), path, 0.05);
}

TEST_P(FindingDrift, SeesPastWhatTheCameraAdds) {
  const Shape shape{180, 170};
  const auto path = random_walk(10, 2.5);
  const Batch frames = series_of(Spots(shape, 2), path, 0.5);
  const Pixels fixed = noise(shape, 99);
  const std::vector<std::pair<const char*, std::function<double(double, Offset, int)>>> faults{
      {"stripes",
       [&](double v, Offset p, int) {
         return v + 20 * (fixed.at({p.x}) + fixed.at({0, p.y}));
       }},
      {"pattern", [&](double v, Offset p, int) { return v + 2 * fixed.at(p); }},
      {"hot pixels", [&](double v, Offset p, int) { return v + (p.x % 37 == 5 && p.y % 31 == 9 ? 500 : 0); }},
      {"lamp",
       [&](double v, Offset p, int) { return (50 + v) * std::exp(-double(p.x * p.x + p.y * p.y) / 4e4); }},
      {"field stop",
       [&](double v, Offset p, int) { return std::hypot(p.x - 90, p.y - 85) < 82 ? 40 + v : 0; }},
      {"bleaching", [&](double v, Offset, int frame) { return 100 + (v + 5) * std::pow(0.75, frame); }}};
  for (const auto& [name, fault] : faults) {
    SCOPED_TRACE(name);
    expect_path(altered(frames, fault), path, 0.1);
  }
}

TEST_P(FindingDrift, MendsHotPixelsWhateverElseIsWrong) {
  const auto with_hot_pixels = [](const Batch& frames) {
    return altered(frames,
                   [](double v, Offset p, int) { return v + (p.x % 17 == 5 && p.y % 13 == 9 ? 500 : 0); });
  };
  const Shape shape{80, 72};
  const auto path = random_walk(9, 2);
  Batch frames = with_hot_pixels(series_of(Spots(shape, 2), path, 0.3));
  expect_path({frames[0], frames[1]}, {path[0], path[1]}, 0.1);
  frames[0] = Pixels(shape);
  frames[3] = Pixels(shape, 65535);
  frames[5] = spoilt(frames[5], not_a_number);
  const auto drift = find_drift(context(), stack(frames));
  EXPECT_EQ(with_status(drift, Status::blank), 2);
  EXPECT_EQ(with_status(drift, Status::ok), 6);
  EXPECT_LT(worst_error(drift, path, path[1]), 0.1);

  const std::vector<Shift> deep{{}, {1.3, -1.6, 0.8}, {-2.2, 0.4, -1.2}};
  const Pixels fixed = noise({40, 40}, 9);
  const Batch volumes = with_hot_pixels(series_of(Spots({40, 40, 12}, 1.5, 8), deep, 0.1));
  expect_path(altered(volumes,
                      [&](double v, Offset p, int) {
                        return v + 3 * fixed.at({p.x, p.y});
                      }),
              deep, 0.1);
}

TEST_P(FindingDrift, DoesNotFollowOneCellThroughAStillField) {
  const Shape shape{128, 128};
  const auto with_cell = [](double v, Offset p, int frame) {
    return v +
           4 * std::exp(-(std::pow(double(p.x) - 58 - 1.5 * frame, 2) + std::pow(double(p.y) - 62, 2)) / 18);
  };
  const std::vector<Shift> still(8);
  expect_path(altered(series_of(Spots(shape, 2), still, 0.2), with_cell), still, 0.1);
}

TEST_P(FindingDrift, KeepsBeads) {
  const auto path = random_walk(8, 0.6);
  const auto beads = [&](int frame) {
    return tabulate({64, 64}, [&](Offset p) {
      double sum = 0;
      for (const auto& [x, y] : {std::pair{15.0, 20.3}, {40.2, 14.0}, {30.5, 44.0}, {49.0, 38.0}})
        sum += std::exp(
            -(std::pow(double(p.x) - x - path[frame].dx, 2) + std::pow(double(p.y) - y - path[frame].dy, 2)) /
            (2 * 0.8 * 0.8));
      return sum;
    });
  };
  expect_path(generate(8, [&](int i) { return with_noise(beads(i), 0.003, i + 1); }), path, 0.03);
}

TEST_P(FindingDrift, KeepsUpWithAQuarterOfAFrameAtEachStep) {
  const Spots spots({64, 64}, 1.5, 200);
  for (const double step : {6.0, -9.5, 16.0}) {
    std::vector<Shift> path;
    for (int i = 0; i < 12; ++i) path.push_back({step * i, -0.2 * step * i});
    expect_path(series_of(spots, path, 0.1), path, 0.15);
  }
}

TEST_P(FindingDrift, FollowsASpecimenFarBeyondTheFirstFrame) {
  std::vector<Shift> path;
  for (int i = 0; i < 170; ++i) path.push_back({0.9 * i, i < 140 ? 0.1 * i : -3.0});
  expect_path(series_of(Spots({48, 48}, 1.5, 160), path, 0.2), path, 0.15);
}

TEST_P(FindingDrift, TellsOfFramesThatShowNothing) {
  const Shape shape{64, 64};
  const auto path = random_walk(9, 2);
  Batch frames = series_of(Spots(shape, 1.5), path, 0.2);
  frames[0] = Pixels(shape, 3);
  frames[3] = spoilt(frames[3], not_a_number);
  frames[6] = noise(shape, 50);
  const auto drift = find_drift(context(), stack(frames));
  EXPECT_EQ(drift[0].status, Status::blank);
  EXPECT_EQ(drift[3].status, Status::not_finite);
  EXPECT_EQ(drift[6].status, Status::no_match);
  EXPECT_EQ(with_status(drift, Status::ok), 6);
  EXPECT_LT(worst_error(drift, path, path[1]), 0.05);
  EXPECT_NEAR(drift[6].dx, (drift[5].dx + drift[7].dx) / 2, 1e-9);

  for (const Drift& own : find_drift(context(), stack(noises(shape, 12, 1))))
    EXPECT_LT(std::hypot(own.dx, own.dy), 3);
}

TEST_P(FindingDrift, CountsFromAReference) {
  const Spots spots({64, 56}, 1.5);
  const auto path = random_walk(5, 3);
  const Stack frames = stack(series_of(spots, path, 0.2));
  EXPECT_LT(worst_error(find_drift(context(), frames, {.reference_frame = 3}), path, path[3]), 0.05);
  const Image other = times(context(), image(spots.moved({5.5, -2})), 300);
  EXPECT_LT(worst_error(find_drift(context(), frames, {.reference = other}), path, {5.5, -2}), 0.05);
  EXPECT_LT(worst_error(find_drift(context(), frames.slice(0, 1), {.reference = other}), {{}}, {5.5, -2}),
            0.05);
  EXPECT_THAT([&] { find_drift(context(), frames, {.reference = image(noise(frames.shape(), 40))}); },
              is_refused_with("does not match"));
}

TEST_P(FindingDrift, MeasuresASmoothWarp) {
  const Spots spots({150, 128}, 1.5);
  const auto field = [](int frame, double x, double y) {
    return Shift{0.7 * frame + 0.5 * frame * std::sin(4 * y), -0.4 * frame * (1 + std::cos(3 * x + y))};
  };
  const Batch frames =
      generate(5, [&](int i) { return with_noise(spots.bent(std::bind_front(field, i)), 0.1, i + 1); });
  const auto drift = find_drift(context(), stack(frames), {.patches = 5});
  for (int i = 0; i < 5; ++i) {
    for (const double x : {0.2, 0.5, 0.8}) {
      for (const double y : {0.2, 0.45, 0.8}) EXPECT_LT(apart(drift[i].at(x, y), field(i, x, y)), 0.15) << i;
    }
  }
  const auto rigid = find_drift(context(), stack(series_of(spots, random_walk(5, 2), 0.5)), {.patches = 5});
  for (const Drift& own : rigid) EXPECT_LT(apart(own.at(0.1, 0.9), {own.dx, own.dy}), 0.05);
}

TEST_P(FindingDrift, DoesNotDependOnTheBudget) {
  const Batch frames = series_of(Spots({64, 64}, 1.5), random_walk(40, 1), 1);
  Cache small({.device = device(), .gpu_memory = 600_KiB});
  Context confined(small);
  const auto ample = find_drift(context(), stack(frames));
  const auto tight = find_drift(confined, to_stack(small, frames));
  for (std::size_t i = 0; i < ample.size(); ++i) EXPECT_LT(apart(ample[i].at(0, 0), tight[i].at(0, 0)), 1e-3);
  EXPECT_GT(small.counters().evictions, 0);
}

TEST_P(FindingDrift, RefusesWhatMakesNoSense) {
  const Stack frames = stack(noises({40, 40}, 2, 1));
  EXPECT_TRUE(find_drift(context(), frames.slice(0, 0)).empty());
  EXPECT_EQ(find_drift(context(), frames.slice(0, 1)).front().status, Status::ok);
  EXPECT_INVALID(find_drift(context(), frames, {.reference_frame = 2}));
  EXPECT_INVALID(find_drift(context(), frames, {.reference = image(noise({40, 41}, 1))}));
  EXPECT_INVALID(find_drift(context(), fft(context(), frames)));
  EXPECT_THAT([&] { find_drift(context(), frames, {.patches = 8}); }, is_refused_with("too small"));
  EXPECT_THAT([&] { find_drift(context(), stack(noises({4, 4}, 2, 1))); }, is_refused_with("too small"));
}

IMGCACHE_TEST_ON_EACH_DEVICE(FindingDrift);

class UndoingDrift : public ProcessorTest {};

TEST_P(UndoingDrift, MovesFramesBackWithoutBlurringThem) {
  const auto wave = [](double x, double y) { return std::cos(2 * std::numbers::pi * (0.33 * x - 0.29 * y)); };
  for (const Shape shape : {Shape{64, 48}, Shape{131, 71}}) {
    const Pixels frame =
        tabulate(shape, [&](Offset p) { return wave(double(p.x) - 3.5, double(p.y) + 1.25); });
    const Pixels still = tabulate(shape, [&](Offset p) { return wave(double(p.x), double(p.y)); });
    const Stack moved = undo_drift(context(), image(frame), std::vector{Drift{3.5, -1.25}});
    EXPECT_TRUE(agrees(inner(to_pixels(moved[0]), 12), inner(still, 12), 0.01));
  }
}

TEST_P(UndoingDrift, CopiesWholePixelsAndRepeatsTheEdge) {
  const Pixels frame = spoilt(noise({30, 20, 6}, 1), 1e6);
  const Stack moved = undo_drift(context(), image(frame), std::vector{Drift{4, -3, 1}});
  EXPECT_EQ(to_pixels(moved[0]).values,
            tabulate(frame.shape, [&](Offset p) {
              return frame.at({std::min<std::int64_t>(p.x + 4, 29), std::max<std::int64_t>(p.y - 3, 0),
                               std::min<std::int64_t>(p.z + 1, 5)});
            }).values);
}

TEST_P(UndoingDrift, KeepsIntegersWithinTheirType) {
  std::vector<std::uint8_t> step(std::size_t{41} * 9);
  for (std::size_t i = 0; i < step.size(); ++i) step[i] = i % 41 < 20 ? 0 : 255;
  const Stack frames(cache(), {41, 9}, std::as_bytes(std::span(step)), PixelType::uint8);
  for (const Drift& drift : {Drift{0.5}, Drift{.dx = 0.5, .local = std::vector<float>(8)}}) {
    const Stack moved = undo_drift(context(), frames, {&drift, 1});
    EXPECT_EQ(moved.stored_type(), PixelType::uint8);
    const auto row = moved.to_vector();
    EXPECT_EQ(row[18], 0);
    EXPECT_NEAR(row[19], 127.5, 0.5);
    EXPECT_EQ(row[20], 255);
  }
}

TEST_P(UndoingDrift, CropsToWhatAllFramesShare) {
  const Spots spots({60, 50}, 2);
  const std::vector<Drift> drift{{}, {4.3, -2}, {-1.5, 3.2}, {.dx = 30, .status = Status::no_match}};
  const Batch frames = generate(4, [&](int i) { return spots.moved(drift[i].at(0, 0)); });
  const Stack cropped = undo_drift(context(), stack(frames), drift, {.crop = true});
  const Pixels expected = tabulate({53, 44}, [&](Offset p) { return frames[0].at({p.x + 2, p.y + 2}); });
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(agrees(cropped[i], expected, 0.03));
  EXPECT_THAT(
      [&] {
        undo_drift(context(), stack(frames).slice(0, 2), std::vector{Drift{}, Drift{60}}, {.crop = true});
      },
      is_refused_with("share no area"));
}

TEST_P(UndoingDrift, FollowsALocalWarp) {
  const Drift drift{.dx = 7, .dy = -2.5, .local = {0, 0, 2, 1, -1, 0, 1, -2, 0, 0, 3, 1, 0, 2, -2, 0, 1, -1}};
  const auto wave = [](double x, double y) { return std::cos(0.5 * x) * std::sin(0.4 * y); };
  const Shape shape{150, 96};
  const Pixels frame = tabulate(shape, [&](Offset p) { return wave(double(p.x), double(p.y)); });
  const Pixels expected = tabulate(shape, [&](Offset p) {
    const Shift by = drift.at((double(p.x) + 0.5) / 150, (double(p.y) + 0.5) / 96);
    return wave(double(p.x) + by.dx, double(p.y) + by.dy);
  });
  EXPECT_TRUE(agrees(inner(to_pixels(undo_drift(context(), image(frame), {&drift, 1})[0]), 14),
                     inner(expected, 14), 0.06));
  EXPECT_INVALID(undo_drift(context(), image(frame), std::vector{Drift{.local = {1, 2, 3}}}));
  EXPECT_INVALID(undo_drift(context(), image(frame), std::vector{Drift{not_a_number}}));
  EXPECT_INVALID(undo_drift(context(), image(frame), std::vector<Drift>(2)));
}

IMGCACHE_TEST_ON_EACH_DEVICE(UndoingDrift);

}  // namespace imgcache::test
