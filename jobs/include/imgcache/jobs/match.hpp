#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/map_search.hpp>

// <imgcache/jobs/run.hpp> says what run() throws.

namespace imgcache {

/// `imgcache match`. RunOptions::on_input is called for each image. One that fails does not stop the others:
/// their picks are written, and run() then throws an Error. An option that has no meaning for the templates
/// is refused. Devices share whole images, or with a 3D map the orientations; that search saves its progress
/// in `output` + ".checkpoint".
struct MatchJob {
  std::vector<std::string> images{};  ///< files, patterns, stacks or RELION's STAR files of micrographs
  std::string templates{};            ///< 2D images, or a 3D map; empty with `blobs`
  std::string output{};               ///< CSV, JSON, STAR or a dataset
  std::string report{};               ///< optional: an HTML page
  std::string maps{};                 ///< optional: each pixel's best score, an image for each input
  bool blobs = false;                 ///< picks by the diameter alone
  MatchMethod method = MatchMethod::likelihood;
  /// Each length is in the first image's pixels, or else in angstroms. Templates show their own diameter.
  std::optional<double> diameter{};
  std::optional<double> diameter_angstroms{};
  std::optional<double> min_distance{};
  std::optional<double> min_distance_angstroms{};
  std::optional<double> pixel_size{};  ///< angstroms, in place of what the images state
  // As in PickOptions and MapSearchOptions:
  std::optional<Contrast> contrast{};
  bool rotate = true;
  std::optional<double> step{};
  std::optional<double> threshold{};
  // Only with a 3D map:
  std::optional<double> in_plane_step{};
  std::string symmetry{};  ///< default: C1
  std::optional<double> defocus_range{};
  bool exact = false;
};
JobSummary run(const MatchJob& job, const RunOptions& options = {});

}  // namespace imgcache
