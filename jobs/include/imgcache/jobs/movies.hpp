#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/estimate_ctf.hpp>
#include <imgcache/processors/gain.hpp>

// Jobs on cryo-EM movies and micrographs, which are files, patterns or RELION's STAR files. Devices and ranks
// share whole ones, and RunOptions::on_input is called for each. One that fails does not stop the others:
// their results are written, and run() then throws an Error. <imgcache/jobs/run.hpp> says what else they
// throw.

namespace imgcache {

/// Each that is given takes the place of what the inputs state.
struct Microscope {
  std::optional<double> pixel_size{};            ///< angstroms
  std::optional<double> voltage{};               ///< kV
  std::optional<double> spherical_aberration{};  ///< mm
  std::optional<double> amplitude_contrast{};
};

/// `imgcache motion`. Each movie's files take their names as soon as it is done. RunOptions::images selects
/// the frames of every movie.
struct MotionJob {
  std::vector<std::string> movies{};
  /// Gets STEM.mrc and the trajectory STEM.star for each movie, and corrected_micrographs.star.
  std::string folder{};
  /// Electrons a square angstrom in a stored frame, or else in all of them. With 0, they are not weighted.
  std::optional<double> dose{};
  std::optional<double> total_dose{};
  double pre_exposure = 0;
  std::string gain{};      ///< optional
  GainOptions gain_use{};  ///< what is not given is recognised from the first usable movie
  std::string defects{};   ///< optional: lines of x, y, width and height, or a map
  Microscope microscope{};
  double bin = 1;
  bool local = true;        ///< also fits the bending of the specimen
  bool unweighted = false;  ///< also writes STEM_noDW.mrc
  bool spectra = false;     ///< also writes STEM_PS.mrc
};
JobSummary run(const MotionJob& job, const RunOptions& options = {});

/// `imgcache ctf`. A micrograph that shows no rings is left out of the table.
struct CtfJob {
  std::vector<std::string> micrographs{};
  std::string output{};  ///< STAR, CSV, JSON or a dataset
  std::string report{};  ///< optional: an HTML page
  Microscope microscope{};
  double min_defocus = CtfOptions().min_defocus;  ///< angstroms
  double max_defocus = CtfOptions().max_defocus;
  bool phase_shift = false;  ///< fits that too
  /// Fits stored spectra: those in a STAR file's rlnCtfPowerSpectrum, or the other files themselves.
  bool spectra = false;
};
JobSummary run(const CtfJob& job, const RunOptions& options = {});

}  // namespace imgcache
