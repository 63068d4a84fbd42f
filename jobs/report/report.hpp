#pragma once

#include <complex>
#include <deque>
#include <string>
#include <vector>

#include "classify/iterations.hpp"
#include "report/galleries.hpp"
#include "report/result_statistics.hpp"
#include "run/run.hpp"

namespace imgcache::jobs {

/// The page about a run of align or classify. Only rank 0 makes one.
class Report {
 public:
  /// Opens the file. `search` gives the limit of shifts and the contrast.
  Report(Run& run, const std::string& path, const Input& particles, const AlignOptions& search);

  /// For each particle in turn.
  void add(const Alignment& found);
  void add(const detail::IterationEnd& iteration) { iterations_.push_back(iteration); }

  /// Draws the results. The run completes the page as it finishes.
  void finish(const ReportedClasses& classes);

 private:
  Run& run_;
  detail::OutputFile& file_;
  const Input& particles_;
  bool invert_;
  std::optional<double> pixel_size_;
  ResultStatistics results_;
  std::deque<std::complex<double>> known_offsets_;  ///< of the next particles
  std::vector<detail::IterationEnd> iterations_;
};

}  // namespace imgcache::jobs
