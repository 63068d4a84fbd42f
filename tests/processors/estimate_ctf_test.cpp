#include <cmath>
#include <complex>
#include <numbers>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

constexpr Shape field{320, 288};
constexpr Ctf tilted{.defocus_u = 14600, .defocus_v = 12800, .defocus_angle = 115};

/// A narrow range keeps the tests quick.
CtfOptions near(const Ctf& ctf, double pixel_size) {
  return {pixel_size,        ctf.voltage,        ctf.spherical_aberration, ctf.amplitude_contrast,
          ctf.defocus_u / 2, 1.9 * ctf.defocus_u};
}

testing::AssertionResult finds(const CtfEstimate& estimate, const Ctf& truth, double angstroms) {
  if (!estimate.ctf) return testing::AssertionFailure() << "no CTF for " << truth.defocus_u;
  const Ctf& ctf = *estimate.ctf;
  const auto astigmatism = [](const Ctf& c) {
    return std::polar(c.defocus_u - c.defocus_v, c.defocus_angle * std::numbers::pi / 90) / 2.0;
  };
  if (std::abs(ctf.defocus_u + ctf.defocus_v - truth.defocus_u - truth.defocus_v) / 2 < angstroms &&
      std::abs(astigmatism(ctf) - astigmatism(truth)) < 2 * angstroms)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << ctf.defocus_u << ", " << ctf.defocus_v << " at " << ctf.defocus_angle
                                     << " for " << truth.defocus_u;
}

class EstimatingCtf : public ProcessorTest {
 protected:
  /// Noise with this power at each frequency, in cycles a pixel.
  template <class Power>
  Pixels coloured(const Power& power, Shape shape = field) {
    Image spectrum = fft(context(), image(noise(shape, 3)));
    std::vector<float> values = spectrum.to_vector();
    for (std::int64_t y = 0, at = 0; y < shape.ny; ++y) {
      const double ky =
          static_cast<double>(2 * y < shape.ny ? y : y - shape.ny) / static_cast<double>(shape.ny);
      for (std::int64_t x = 0; x <= shape.nx / 2; ++x) {
        const auto gain =
            static_cast<float>(std::sqrt(power(static_cast<double>(x) / static_cast<double>(shape.nx), ky)));
        values[at++] *= gain;
        values[at++] *= gain;
      }
    }
    return to_pixels(ifft(context(), Image(cache(), shape, values, Domain::fourier)));
  }

  /// Rings that fade by `fading` angstroms, on a background that rises towards the origin.
  static auto rings(const Ctf& ctf, double pixel_size, double strength = 3, double fading = 4) {
    return [=](double x, double y) {
      const double k = std::hypot(x, y) / pixel_size,
                   transfer = oracle::ctf(ctf, x / pixel_size, y / pixel_size);
      return 1 + 4 * std::exp(-50 * k) + strength * std::exp(-std::pow(k * fading, 2)) * transfer * transfer;
    };
  }
};

TEST_P(EstimatingCtf, FindsWhatApplyCtfAppliedAmongAllDefoci) {
  Image specimen = image(noise(field, 1));
  specimen.header().set_pixel_size(2);
  specimen.header().set_ctf(
      {.defocus_u = 23000, .defocus_v = 19000, .defocus_angle = 30, .correction = CtfCorrection::corrected});
  const Image micrograph = apply_ctf(context(), specimen, CtfOperation::multiply);
  const CtfEstimate found = estimate_ctf(context(), micrograph);
  ASSERT_TRUE(finds(found, specimen.header().ctf().value_or(Ctf()), 15));
  EXPECT_NEAR(found.ctf.value_or(Ctf()).defocus_angle, 30, 0.5);
  EXPECT_GT(found.score, 0.4);
  EXPECT_LE(found.score, 1);
  EXPECT_FALSE(found.picture);
  EXPECT_EQ(estimate_ctf(context(), micrograph).ctf, found.ctf);
}

TEST_P(EstimatingCtf, CopesWithAnyMicroscope) {
  for (const auto& [ctf, pixel_size] :
       std::initializer_list<std::pair<Ctf, double>>{{{2500, 2200, 60}, 1.2},
                                                     {{58000, 57000, 170}, 3},
                                                     {{26000, 25000, 5}, 7},
                                                     {{9000, 8500, 90, 100, 2}, 2},
                                                     {{8000, 5000, 140, 200, 0, 0.07}, 1.5}}) {
    const Image micrograph = image(coloured(rings(ctf, pixel_size)));
    EXPECT_TRUE(finds(estimate_ctf(context(), micrograph, near(ctf, pixel_size)), ctf, 100));
  }
}

TEST_P(EstimatingCtf, FitsAPhaseShiftOnRequest) {
  for (const double shift : {0.0, 80.0, 140.0}) {
    const Ctf ctf{.defocus_u = 7200, .defocus_v = 6800, .phase_shift = shift};
    CtfOptions options = near(ctf, 2);
    options.phase_shift = true;
    const CtfEstimate found = estimate_ctf(context(), image(coloured(rings(ctf, 2))), options);
    EXPECT_TRUE(finds(found, ctf, 100));
    EXPECT_NEAR(found.ctf.value_or(Ctf()).phase_shift, shift, 6);
  }
}

TEST_P(EstimatingCtf, SeesPastIceStripesDriftAndFilters) {
  const auto plain = rings(tilted, 1.6);
  const std::function<double(double, double)> spoilt[] = {
      [&](double x, double y) {
        return plain(x, y) + (std::abs(std::hypot(x, y) - 1.6 / 3.7) < 0.006 ? 20 : 0);
      },
      [&](double x, double y) { return plain(x, y) + (x == 0 || y == 0 ? 1000 : 0); },
      [&](double x, double y) { return plain(x, y) * std::exp(-20 * (x + y) * (x + y)) + 0.1; },
      [&](double x, double y) { return std::hypot(x, y) < 0.3 ? plain(x, y) : 0; }};
  for (const auto& power : spoilt)
    EXPECT_TRUE(finds(estimate_ctf(context(), image(coloured(power)), near(tilted, 1.6)), tilted, 100));
}

TEST_P(EstimatingCtf, SaysHowFarTheRingsReach) {
  const auto reach = [&](double fading) {
    return estimate_ctf(context(), image(coloured(rings(tilted, 1.6, 3, fading))), near(tilted, 1.6))
        .resolution;
  };
  EXPECT_NEAR(reach(6), 4, 1);
  EXPECT_NEAR(reach(12), 7.5, 1.5);
}

TEST_P(EstimatingCtf, ReachesNoFurtherThanNyquist) {
  EXPECT_EQ(estimate_ctf(context(), image(coloured(rings(tilted, 3))), near(tilted, 3)).resolution, 6);
}

TEST_P(EstimatingCtf, FindsFaintRingsNearFocusUnderStrongIce) {
  constexpr Ctf close{.defocus_u = 3100, .defocus_v = 2900};
  const auto plain = rings(close, 1.4, 0.25, 4);
  const auto icy = [&](double x, double y) {
    double power = plain(x, y);
    for (const double spacing : {3.9, 3.67, 3.44})
      power += 5 * std::exp(-std::pow((std::hypot(x, y) / 1.4 - 1 / spacing) / 0.002, 2));
    return power;
  };
  EXPECT_TRUE(finds(estimate_ctf(context(), image(coloured(icy, {512, 512})), near(close, 1.4)), close, 100));
}

TEST_P(EstimatingCtf, ReadsAStoredSpectrumAndDrawsIt) {
  const Image micrograph = image(coloured(rings(tilted, 1.2, 6), {400, 432}));
  const Image spectrum = power_spectrum(context(), micrograph, {.pixel_size = 1.2, .size = 256});
  const CtfEstimate found = estimate_ctf(
      context(), spectrum, {.min_defocus = 10000, .max_defocus = 20000, .spectrum = true, .picture = true});
  EXPECT_TRUE(finds(found, tilted, 50));

  // Turned half round, the data lie on the fit.
  const Pixels picture = to_pixels(found.picture.value_or(spectrum));
  const auto half = [&](int sign) {
    return tabulate({60, 120}, [&](Offset p) {
      return picture.at({128 + sign * (p.x + 1), 128 + sign * (p.y - 60)});
    });
  };
  EXPECT_GT(oracle::correlation(half(1), half(-1)), 0.4);
  EXPECT_NEAR(
      picture.at({100, 110}),
      2 * std::pow(oracle::ctf(found.ctf.value_or(Ctf()), -28 / (256 * 1.39535), -18 / (256 * 1.39535)), 2) -
          1,
      0.01);
}

TEST_P(EstimatingCtf, GivesNoneToImagesWithoutRings) {
  const Pixels grain = noise(field, 2);
  const auto drawn = [&](auto value) {
    return tabulate(field, [&](Offset p) {
      return value(static_cast<double>(p.x), static_cast<double>(p.y)) + 0.1 * grain.at(p);
    });
  };
  const Batch images = {
      grain, coloured([](double x, double y) { return std::pow(std::hypot(x, y) + 1e-3, -3); }),
      coloured([](double x, double y) { return 0.2 + std::exp(-std::pow(std::hypot(x, y) / 0.04 - 4, 2)); }),
      drawn([](double x, double y) {
        return std::exp(std::cos(0.3 * x + 0.1 * y) + std::cos(0.33 * y - 0.05 * x));
      }),
      drawn([](double x, double y) {
        return (std::hypot(x - 99, y - 120) < 25 ? 3 : 0) + (x > 2 * y ? 1 : 0);
      })};
  for (const Pixels& pixels : images) {
    const CtfEstimate found = estimate_ctf(context(), image(pixels), {.pixel_size = 3.5});
    EXPECT_FALSE(found.ctf) << &pixels - images.data();
    EXPECT_EQ(found.status, Status::ok);
    EXPECT_EQ(found.score, 0);
  }
  for (const Shape tiny : {Shape{2, 2}, {5, 3}, {16, 17}})
    EXPECT_FALSE(estimate_ctf(context(), image(noise(tiny, 1)), {.pixel_size = 2, .picture = true}).ctf);
}

TEST_P(EstimatingCtf, DoesNotTakeOtherRipplesForRings) {
  using std::numbers::pi;
  const auto box = [](double side, int times) {
    return [=](double x, double y) {
      const auto along = [&](double k) {
        return k == 0 ? 1 : std::sin(pi * side * k) / (side * std::sin(pi * k));
      };
      return std::pow(along(x) * along(y), 2 * times);
    };
  };
  const auto disc = [](double x, double y) {
    const double u = 2 * pi * 6 * std::hypot(x, y) + 1e-6;
    return std::pow(2 * std::cyl_bessel_j(1, u) / u, 2) + 0.003;
  };
  const auto copies = [](double x, double y) {
    return std::norm(1.0 + std::polar(1.0, 18 * pi * x) + std::polar(1.0, 18 * pi * y)) + 0.1;
  };
  const Pixels grain = noise(field, 4);
  const Pixels enlarged = tabulate(field, [&](Offset p) { return grain.at({p.x / 8, p.y / 8}); });
  const Pixels spot = tabulate(field, [](Offset p) { return std::hypot(p.x - 99, p.y - 120) < 4 ? 1 : 0; });
  const Pixels sine =
      tabulate(field, [](Offset p) { return std::sin(0.1 * static_cast<double>(3 * p.x + 2 * p.y)); });
  // At these pixel sizes, the ripples are spaced like some CTF's first rings.
  const std::pair<Pixels, double> images[] = {{coloured(box(9, 1)), 1.5},
                                              {coloured(box(4, 2)), 2},
                                              {coloured(disc), 3},
                                              {coloured(copies), 3},
                                              {enlarged, 1.5},
                                              {spot, 4.5},
                                              {sine, 2}};
  for (const auto& one : images) {
    const CtfOptions options{.pixel_size = one.second, .max_defocus = 16000};
    EXPECT_FALSE(estimate_ctf(context(), image(one.first), options).ctf) << &one - images;
  }
}

TEST_P(EstimatingCtf, DoesNotDependOnTheValuesScale) {
  const Pixels pixels = coloured(rings(tilted, 3));
  for (const double factor : {1e-20, 1e20})
    EXPECT_TRUE(
        finds(estimate_ctf(context(), image(oracle::rescaled(pixels, factor, 100 * factor)), near(tilted, 3)),
              tilted, 50));
}

TEST_P(EstimatingCtf, NamesWhatIsWrong) {
  const Pixels pixels = noise({32, 32}, 1);
  const CtfOptions options{.pixel_size = 2, .picture = true};
  EXPECT_EQ(estimate_ctf(context(), image(Pixels({32, 32}, 7)), options).status, Status::blank);
  EXPECT_EQ(estimate_ctf(context(), image(spoilt(pixels, not_a_number)), options).status, Status::not_finite);
  EXPECT_THAT([&] { estimate_ctf(context(), image(pixels)); }, is_refused_with("pixel size"));
  EXPECT_THAT([&] { estimate_ctf(context(), image(pixels), {2, 300000}); }, is_refused_with("voltage"));
  EXPECT_THAT([&] { estimate_ctf(context(), image(pixels), {.pixel_size = 2, .min_defocus = 7e4}); },
              is_refused_with("defocus"));
  EXPECT_INVALID(estimate_ctf(context(), fft(context(), image(pixels)), options));
  EXPECT_INVALID(estimate_ctf(context(), image(noise({8, 8, 8}, 1)), options));
}

IMGCACHE_TEST_ON_EACH_DEVICE(EstimatingCtf);

}  // namespace
}  // namespace imgcache::test
