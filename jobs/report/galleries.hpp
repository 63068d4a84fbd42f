#pragma once

#include <imgcache/processors/classify.hpp>
#include <span>
#include <string>

#include "report/result_statistics.hpp"
#include "run/run.hpp"

// The parts of a report that show images, as HTML.

namespace imgcache::jobs {

/// The classes that particles were sorted into: those of align's references, or classify's own.
struct ReportedClasses {
  Stack averages;
  const Input* references = nullptr;
  std::span<const ClassSummary> summaries{};
  bool in_angstroms = false;  ///< the summaries' resolutions
  std::string headlines{};    ///< more of them, as HTML
};

std::string class_gallery(const ReportedClasses& classes);

/// Each of the `chosen` particles, moved by its pose, beside its reference or class average.
std::string particle_gallery(Run& run, const Input& particles, bool invert,
                             std::span<const ResultStatistics::Particle> chosen,
                             const ReportedClasses& classes);

}  // namespace imgcache::jobs
