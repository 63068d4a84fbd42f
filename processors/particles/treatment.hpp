#pragma once

#include <imgcache/image/stack.hpp>
#include <imgcache/processors/preprocessing.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "particles/ctf_terms.hpp"
#include "particles/mask.hpp"

namespace imgcache::detail {

/// Preprocessing, checked, with its defaults filled in for one input.
class Treatment {
 public:
  /// Throws an InvalidArgument that names the operation.
  Treatment(std::string_view operation, const Stack& particles, const Preprocessing& options);

  /// Throws unless these could be some of the particles.
  void require_batch(const Stack& batch) const;

  /// One for each particle; none if the CTF is not used.
  std::vector<CtfTerms> ctfs(const Stack& batch) const;
  CtfTerms ctf(const Stack& batch, std::int64_t position) const;

  /// Each particle's pixel size over the first's; none if the input has just one.
  std::vector<double> pixel_ratios(const Stack& batch) const;
  /// The same mask and filters, in angstroms, for pixels that are `ratio` times as large.
  Treatment for_pixel_ratio(double ratio) const;

  /// The pass band's amplitude at a frequency in cycles a pixel.
  double filter(double frequency) const;
  /// Above this the filter is 0.
  double highest_frequency() const;

  /// The same for images that have been corrected and inverted already.
  Treatment for_averages() const;

  float sign() const { return options_.invert ? -1.0F : 1.0F; }

  Shape shape;
  std::optional<double> stored_pixel_size;  ///< the first particle's own
  std::optional<double> pixel_size;
  bool mixed_pixel_sizes = false;
  CtfMode ctf_mode = CtfMode::none;  ///< never automatic
  Mask mask;
  Header derived_header;  ///< of an average of the particles

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  void check_options() const;
  Mask fitting_mask() const;

  std::string_view operation_;
  Preprocessing options_;
};

/// Spectra are summarised in rings of this width, in cycles a pixel.
constexpr double ring_width(Shape shape) { return 1.0 / static_cast<double>(std::max(shape.nx, shape.ny)); }
/// Enough for a frequency of one half to be rounded up.
constexpr std::int64_t ring_count(Shape shape) { return std::max(shape.nx, shape.ny) / 2 + 2; }

}  // namespace imgcache::detail
