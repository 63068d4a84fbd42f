#pragma once

#include <span>
#include <vector>

#include "classify/prepared_particles.hpp"
#include "classify/search_grid.hpp"
#include "fft/plans.hpp"

namespace imgcache::detail {

/// Makes some prepared particles into images on the search grid, each times its CTF over the noise's power.
/// The product of such an image with a reference is the part of their log likelihood that varies with the pose.
class SearchImages {
 public:
  /// `positions` are in `particles`, and should mostly be consecutive.
  SearchImages(Step& step, const PreparedParticles& particles, std::span<const std::int64_t> positions,
               const SearchGrid& grid, CtfMode mode);

  /// After Step::begin(). `gains` has the filter over the noise's power for each shell.
  void make(const std::vector<float>& gains) const;

  const float* images() const { return images_.get(); }
  /// For each particle and shell, the mean of the CTF's square times the gain.
  const float* weights() const { return weights_.get(); }

  /// The scratch for one particle.
  static std::int64_t bytes_each(const PreparedParticles& particles, const SearchGrid& grid);

 private:
  const Step& step_;
  const SearchGrid& grid_;
  Shape box_;
  Shape kept_;
  CtfMode mode_;
  std::vector<ParticleTerms> terms_;
  std::vector<std::pair<Piece, Step::Ref<std::byte>>> pieces_;
  std::int64_t transforms_;
  InverseFft inverse_;
  Step::Ref<ParticleTerms> term_table_;
  Step::Ref<Complex> spectra_, filtered_;
  Step::Ref<float> gains_, samples_, images_, weights_;
};

}  // namespace imgcache::detail
