#pragma once

#include "scenes.hpp"

namespace imgcache::test {

/// picker_test.cpp puts the tests of all its files on each device.
class Picking : public ProcessorTest {
 protected:
  static constexpr double diameter = 24;

  Stack templates(double across = diameter, std::int64_t box = 36) {
    return stack({template_of(0, across, box), template_of(1, across, box)});
  }

  Picker picker_for(const Image& field, const std::optional<Stack>& shown, const PickOptions& options = {}) {
    return {context(), {&field, 1}, shown, options};
  }

  /// Dark molecules in uneven ice through a CTF, with carbon from `carbon` on along x, and crystals.
  Image micrograph(Shape shape, const std::vector<Planted>& objects, double strength, double carbon,
                   const std::vector<Planted>& crystals, int seed, double film = 6) {
    const Pixels molecules = scene_of(shape, objects, diameter);
    const Pixels ice = scene_of(shape, crystals, 0.8 * diameter);
    Image density = image(tabulate(shape, [&](Offset p) {
      return strength * molecules.at(p) + ice.at(p) + (p.x + 0.2 * p.y >= carbon ? film : 0);
    }));
    Header& header = density.header();
    header.set_pixel_size(6);
    header.set_ctf({.defocus_u = 21000, .defocus_v = 19000, .defocus_angle = 30, .amplitude_contrast = 0.2});
    const Pixels seen = to_pixels(apply_ctf(context(), density, CtfOperation::multiply));
    Image result = image(with_noise(
        tabulate(shape,
                 [&](Offset p) { return 50 - seen.at(p) + std::sin(p.x / 150.0) * std::cos(p.y / 110.0); }),
        1, seed));
    result.header() = header;
    return result;
  }
};

}  // namespace imgcache::test
