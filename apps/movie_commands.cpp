#include <fmt/core.h>

#include <limits>

#include "commands.hpp"
#include "support/optics_flags.hpp"

// The jobs check the ranges of their numbers.

namespace imgcache::app {
namespace {

template <class Target>
Setter set_any_number(Target& target) {
  constexpr double any = std::numeric_limits<double>::infinity();
  return set_number(target, -any, any);
}

void add_microscope_flags(std::vector<Flag>& flags, Microscope& given) {
  const auto unless_stated = [](const char* what, double usual) {
    return fmt::format("{}; default: as the STAR file says, or {}", what, usual);
  };
  flags.insert(flags.end(),
               {pixel_size_flag(given.pixel_size),
                {"--voltage", "KV", unless_stated("The microscope's voltage", Ctf().voltage),
                 set_any_number(given.voltage)},
                {"--cs", "MM", unless_stated("Its spherical aberration", Ctf().spherical_aberration),
                 set_any_number(given.spherical_aberration)},
                {"--amplitude-contrast", "Q",
                 unless_stated("The share of amplitude contrast", Ctf().amplitude_contrast),
                 set_any_number(given.amplitude_contrast)}});
}

}  // namespace

Command motion_command() {
  const auto job = std::make_shared<MotionJob>();
  const auto set_mode = [job](const std::string& text) {
    if (text != "multiply" && text != "divide")
      throw InvalidArgument("'" + text + "' is not multiply or divide");
    job->gain_use.divides = text == "divide";
  };
  std::vector<Flag> flags = {
      arguments("MOVIES", "MRC, TIFF, HDF5 or EER files, or RELION's movies.star", job->movies),
      output_flag("DIR", "The folder for each movie's sum and trajectory, and corrected_micrographs.star",
                  job->folder),
      {"--dose", "D", "Electrons a square angstrom in a stored frame, for EER a raw one; 0 for no weights",
       set_any_number(job->dose)},
      {"--total-dose", "D", "The same for a whole movie, in place of --dose",
       set_any_number(job->total_dose)},
      {"--pre-exposure", "D", "The dose before the first frame", set_any_number(job->pre_exposure)},
      {"--gain", "FILE", "The gain reference", set_path(job->gain)},
      offering("0 1 2 3",
               {"--gain-rot", "N", "Its quarter turns, as in RELION; default: as the first movie shows",
                set_integer(job->gain_use.rotation, 0, 3)}),
      offering("0 1 2",
               {"--gain-flip", "N", "Then 1 flips it in y, and 2 in x; default: as the first movie shows",
                set_integer(job->gain_use.flip, 0, 2)}),
      offering("multiply divide",
               {"--gain-mode", "multiply|divide",
                "What it does to the frames; default: as the first movie shows", set_mode}),
      {"--defects", "FILE", "Pixels to mend: lines of x, y, width and height, or a map",
       set_path(job->defects)},
      {"--bin", "X", "Make the sums' pixels so many times as large", set_any_number(job->bin)},
      toggle("--no-local", "Move each frame only as a whole", job->local, false),
      toggle("--unweighted", "Also write the sum without dose weights, as STEM_noDW.mrc", job->unweighted),
      toggle("--spectra", "Also write the power spectrum for ctf --spectra, as STEM_PS.mrc", job->spectra)};
  add_microscope_flags(flags, job->microscope);
  return {.name = "motion",
          .summary = "Align the frames of cryo-EM movies, weight them by dose and sum them",
          .example = "movies.star -o corrected --dose 1.25 --gain gain.mrc",
          .flags = std::move(flags),
          .action = running(job),
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true},
          .unlisted = {"--volume", "--stack", "--skip-bad", "--type", "--in-place", "--each"}};
}

Command ctf_command() {
  const auto job = std::make_shared<CtfJob>();
  std::vector<Flag> flags = {
      arguments("MICROGRAPHS", "Files, stacks, or a STAR file such as corrected_micrographs.star",
                job->micrographs),
      output_flag("OUT", "Write a row for each micrograph that shows rings: .star, .csv or .json",
                  job->output),
      toggle("--spectra", "Fit stored spectra: a STAR file's rlnCtfPowerSpectrum, or the files themselves",
             job->spectra),
      toggle("--phase-shift", "Also fit the phase shift of a phase plate", job->phase_shift),
      {"--min-defocus", "ANGSTROMS", fmt::format("The search's lower end; default: {}", job->min_defocus),
       set_any_number(job->min_defocus)},
      {"--max-defocus", "ANGSTROMS", fmt::format("Its upper end; default: {}", job->max_defocus),
       set_any_number(job->max_defocus)},
      {"--report", "OUT.html", "Write a page with the spectra beside their fits", set_path(job->report)}};
  add_microscope_flags(flags, job->microscope);
  return {.name = "ctf",
          .summary = "Fit the defocus and astigmatism of micrographs",
          .example = "corrected/corrected_micrographs.star -o micrographs_ctf.star --report ctf.html",
          .flags = std::move(flags),
          .action = running(job),
          .traits = {.reads = true, .computes = true, .shares = true},
          .unlisted = {"--volume", "--stack", "--each", "--eer-grouping", "--eer-upsampling"}};
}

}  // namespace imgcache::app
