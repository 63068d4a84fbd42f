#pragma once

#include <imgcache/image/stack.hpp>
#include <imgcache/processors/preprocessing.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/ctf_terms.hpp"
#include "ops/optics.hpp"
#include "ops/passband.hpp"
#include "ops/soft_mask.hpp"

namespace imgcache::detail {

/// What preprocessing needs to know of one particle.
struct ParticleTerms {
  CtfTerms ctf{};          ///< if it is used
  Int3 offset;             ///< as in Optics
  double pixel_ratio = 1;  ///< its pixel size over the preprocessor's
};

/// Preprocessing, checked, with its defaults filled in for one input.
class Preprocessor {
 public:
  /// Throws an InvalidArgument that names the operation.
  Preprocessor(std::string_view operation, const Stack& particles, const Preprocessing& options);

  /// Throws unless these could be some of the particles.
  void require_batch(const Stack& batch) const;

  /// One for each particle, from its own header.
  std::vector<ParticleTerms> terms(const Stack& batch) const;
  /// Their CTFs as kernels take them; none if the CTF is not used.
  std::vector<CtfTerms> ctfs(std::span<const ParticleTerms> particles) const;

  /// The same mask and filters, in angstroms, for pixels that are `ratio` times as large.
  Preprocessor for_pixel_ratio(double ratio) const;

  /// The pass band's amplitude at a frequency in cycles a pixel.
  double filter(double frequency) const;
  /// Above this the filter is 0.
  double highest_frequency() const;

  /// The same for images that have been inverted already.
  Preprocessor without_inversion() const;

  /// Whether the caller stated it, so that it is no placeholder.
  bool pixel_size_is_given() const { return options_.pixel_size.has_value(); }

  float sign() const { return options_.invert ? -1.0F : 1.0F; }

  Shape shape;
  std::optional<double> stored_pixel_size;  ///< of the first particle that has one
  std::optional<double> pixel_size;
  CtfMode ctf_mode = CtfMode::none;  ///< never automatic
  Mask mask;
  Header derived_header;  ///< of an average of the particles

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  void check_options() const;
  Mask fitting_mask() const;
  Passband passband() const {
    return Passband::of(options_.lowpass, options_.highpass, pixel_size.value_or(1));
  }
  WithCtf with_ctf() const { return options_.ctf == CtfMode::none ? WithCtf::no : WithCtf::yes; }
  CtfMode choose_ctf_mode(const Stack& particles) const;
  /// The position names the particle in errors.
  CtfTerms ctf_terms(const Optics& optics, const Stack& batch, std::int64_t position) const;
  double pixel_ratio(const Optics& optics, const Stack& batch, std::int64_t position) const;

  std::string_view operation_;
  Preprocessing options_;
};

/// Spectra are summarised in rings of this width, in cycles a pixel.
constexpr double ring_width(Shape shape) { return 1.0 / static_cast<double>(longest_side(shape)); }
/// Enough for a frequency of one half to be rounded up.
constexpr std::int64_t ring_count(Shape shape) { return longest_side(shape) / 2 + 2; }

}  // namespace imgcache::detail
