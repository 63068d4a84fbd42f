#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace imgcache {

enum class Contrast;  // in <imgcache/processors/match.hpp>

/// How a table of picks becomes a stack of boxes. Lengths are in the pixels of the micrographs.
struct BoxOptions {
  std::int64_t box = 0;                   ///< 0: the input is no table of picks
  std::int64_t bin = 1;                   ///< makes the box so many times smaller, and even
  std::optional<std::int64_t> rescale{};  ///< the size of the binned box, in place of `bin`
  /// The diameter of the circle beyond which the background is. Default: 0.75 of the box.
  std::optional<double> background{};
  std::optional<double> background_angstroms{};  ///< in place of that
  bool normalise = true;
  /// Of the molecules in the micrographs; dark ones are inverted. Default: as the table says, or else dark
  /// unless the picks are clearly bright.
  std::optional<Contrast> contrast{};
  bool recentre = true;  ///< moves each box by its row's origin, in whole pixels
  /// Optional: RELION's micrographs.star, for the CTFs and the pixel size, and for the micrographs of
  /// coordinate files.
  std::string micrographs{};
  std::optional<double> pixel_size{};  ///< of the micrographs in angstroms, in place of what the files say
};

}  // namespace imgcache
