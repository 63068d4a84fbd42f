#pragma once

#include "align/particle_block.hpp"
#include "footprint/footprinter.hpp"

namespace imgcache::detail {

/// The spectra, along the angle, of the footprints of a block of images.
class FootprintRings {
 public:
  static FootprintRings of_references(Context& context, const Stack& references,
                                      const Preprocessor& preprocessor);
  /// Of the particles as they are compared: filtered, and weighted by their CTF.
  static FootprintRings of_particles(Context& context, const ParticleBlock& particles,
                                     const Preprocessor& preprocessor, const SearchPlan& plan);

  /// For each particle of a block, with the scratch.
  static std::int64_t bytes_for_each(Shape shape);

  /// Gives a block's seeds the angle, but for half a turn, at which each template's footprint fits best.
  void find_angles(Context& context, const FootprintRings& references, std::int64_t first_reference,
                   int mirrors, const ParticleBlock& particles) const;

 private:
  class Maker;
  FootprintRings(Context& context, Shape shape, std::int64_t count);

  FootprintGeometry geometry_;
  std::int64_t count_;
  Arrays arrays_;
  Arrays::Array<Complex> rings_;
};

}  // namespace imgcache::detail
