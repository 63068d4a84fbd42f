#pragma once

#include <span>

#include "align/plan.hpp"

namespace imgcache::detail {

/// A pose that may be a particle's best.
struct Candidate {
  int reference;
  int mirror;
  float angle;  ///< radians
  float x;      ///< the particle's offset from where it was known to be
  float y;
  float value;  ///< the normalised reference's product with the whitened particle; `dropped` if there is none
};

constexpr float dropped = -std::numeric_limits<float>::infinity();
constexpr int seeds_per_reference = 4;

/// The mask that counts moves with the reference. A particle loses only what that can never reach.
inline Mask reach_of(const Mask& mask, const SearchPlan& plan) {
  return {mask.radius + mask.edge, mask.edge, plan.max_shift};
}

/// A batch of particles while they are aligned. Each array has the particles one after another.
class ParticleBlock {
 public:
  struct Sizes {
    Shape shape;
    std::int64_t frequencies;
    std::int64_t references;
    std::int64_t candidates;

    std::int64_t bytes() const {
      return bytes_of<float>(shape.size() + 3 * frequencies) +
             bytes_of<Candidate>(references * seeds_per_reference + candidates);
    }
  };

  /// Centres, normalises, transforms and weights the images.
  ParticleBlock(Context& context, const Piece& images, std::span<const ParticleTerms> terms,
                const Preprocessor& preprocessor, const SearchPlan& plan, const Sizes& its_sizes);

  const Piece& memory() const { return arrays_.memory(); }

 private:
  Arrays arrays_;

 public:
  std::int64_t count;
  Sizes sizes;
  Arrays::Array<Levels> levels;
  Arrays::Array<float> pixels;     ///< masked, with the centre pixel first
  Arrays::Array<Complex> spectra;  ///< at the plan's frequencies, with all weights, ready to meet a reference
  Arrays::Array<float> weights;    ///< of a reference's power at each, in its norm
  Arrays::Array<Candidate> seeds;  ///< the best of each reference on the grid, best first
  Arrays::Array<Candidate> candidates;
  Arrays::Array<float> floors;  ///< the value that each candidate must reach to stay
};

}  // namespace imgcache::detail
