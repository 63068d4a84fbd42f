#pragma once

#include <imgcache/processors/match.hpp>

namespace imgcache::detail {

/// All templates at one angle, in a window that has turned with them.
struct TurnedWindow {
  Stack templates;  ///< zero outside it
  Image spans;      ///< for each of their rows, where it begins and ends
  double pixels = 0;
};

/// Templates as a scan takes them. Lengths are in the first image's pixels.
struct TemplateSet {
  Stack turned;  ///< each at all of its angles, in working pixels
  std::vector<std::int64_t> references;
  std::vector<double> angles;
  double factor = 1;  ///< the size of a working pixel
  double diameter = 0;
  std::vector<std::vector<float>> ring_energies{};  ///< of each; see pick/noise_rings.hpp
  bool blobs = false;
  bool inverted = false;  ///< for the plain correlation: whether the given ones showed dark objects
  /// For the plain correlation of oblong templates, for each angle. `turned` then has only the first.
  std::vector<TurnedWindow> windows{};
};

// `zoom` is the size of the templates' pixels. All add to the notes what users should know.

/// Masked, with their noise weighted down, and in pixels as large as their detail allows.
TemplateSet likelihood_templates(Context& context, const Stack& templates, double zoom,
                                 const PickOptions& options, std::vector<std::string>& notes);
/// Balls of a few sizes up to the diameter.
TemplateSet blob_templates(Context& context, double diameter);
/// As they are but for their pixel size and contrast, with a mean of 0 and a variance of 1.
TemplateSet plain_templates(Context& context, const Stack& templates, double zoom, const PickOptions& options,
                            std::vector<std::string>& notes);
/// One ball, likewise.
TemplateSet plain_blob(Context& context, double diameter);

}  // namespace imgcache::detail
