#include "definitions.hpp"

namespace imgcache::test {
namespace {

class ApplyingCtf : public Operation {};

/// With RELION's wavelength, whose constants differ from today's by 5e-6.
double relion_ctf(const Ctf& ctf, const Vector3& k) {
  using std::numbers::pi;
  const double volts = ctf.voltage * 1e3, lambda = 12.2643247 / std::sqrt(volts * (1 + volts * 0.978466e-6));
  const double s = length(k) / micrograph_pixel,
               c = std::cos(std::atan2(k[1], k[0]) - ctf.defocus_angle * pi / 180);
  const double defocus = ctf.defocus_u * c * c + ctf.defocus_v * (1 - c * c);
  return std::sin(pi * lambda * defocus * s * s -
                  pi / 2 * ctf.spherical_aberration * 1e7 * std::pow(lambda, 3) * std::pow(s, 4) +
                  ctf.phase_shift * pi / 180 + std::asin(ctf.amplitude_contrast));
}

TEST_P(ApplyingCtf, DoesWhatIsLeftToDoAndSaysSo) {
  using enum CtfCorrection;
  struct Case {
    CtfOperation operation;
    CtfCorrection before, after;
    double (*gain)(double);
  };
  const auto one = [](double) { return 1.0; };
  const auto whole = [](double value) { return value; };
  const std::vector<Case> cases = {
      {CtfOperation::flip, none, phase_flipped, [](double value) { return value < 0 ? -1.0 : 1.0; }},
      {CtfOperation::flip, phase_flipped, phase_flipped, one},
      {CtfOperation::flip, premultiplied, premultiplied, one},
      {CtfOperation::flip, corrected, corrected, one},
      {CtfOperation::multiply, none, premultiplied, whole},
      {CtfOperation::multiply, phase_flipped, premultiplied, [](double value) { return std::abs(value); }},
      {CtfOperation::multiply, premultiplied, premultiplied, one},
      {CtfOperation::multiply, corrected, none, whole}};
  for (const Shape shape : planes) {
    const Batch inputs = noises(shape, 3, 1);
    for (const Case& each_case : cases) {
      const Stack images = with_ctfs(stack(inputs), each_case.before);
      const Batch expected = generate(3, [&](int i) {
        return with_gain(inputs[i],
                         [&](const Vector3& k) { return each_case.gain(relion_ctf(some_ctf(i), k)); });
      });
      const Stack result = apply_ctf(context(), images, each_case.operation);
      EXPECT_TRUE(agrees(result, expected, op_tolerance)) << to_string(shape);
      EXPECT_EQ(result.header(2).ctf().value_or(Ctf()).correction, each_case.after);
      EXPECT_TRUE(
          agrees(ifft(context(), apply_ctf(context(), fft(context(), images[1]), each_case.operation)),
                 expected[1], op_tolerance));
    }
  }
}

TEST_P(ApplyingCtf, NamesTheImageThatLacksOne) {
  Stack images = with_ctfs(stack(noises({16, 16}, 3, 1)));
  images.set_header(2, with_pixel_size(stack({Pixels({2})}), 1).header(0));
  EXPECT_THAT([&] { apply_ctf(context(), images, CtfOperation::flip); },
              is_refused_with("image 2 has no CTF"));
  EXPECT_INVALID(apply_ctf(context(), with_ctfs(stack(noises({4, 4, 4}, 1, 1))), CtfOperation::flip));
}

IMGCACHE_TEST_ON_EACH_DEVICE(ApplyingCtf);

}  // namespace
}  // namespace imgcache::test
