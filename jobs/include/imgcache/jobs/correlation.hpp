#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/footprint.hpp>

// Several input files act as one stack, and an output that is empty is not written. These jobs share their
// images among devices. <imgcache/jobs/run.hpp> says what they throw.

namespace imgcache {

/// `imgcache ccf`. It needs at least one of its three outputs.
struct CcfJob {
  std::vector<std::string> images{};
  /// For maps: one image, one for each image, or no file to autocorrelate. Otherwise any number.
  std::string references{};
  std::string maps{};    ///< a correlation map for each image
  std::string peaks{};   ///< a table of each image's best reference, shift and score
  std::string matrix{};  ///< every image's score against every reference, as a table or as images
  CcfOptions options{};
  /// For `peaks` and `matrix`, as in MatchOptions.
  std::optional<std::int64_t> max_shift{};
  bool exact = false;
};
JobSummary run(const CcfJob& job, const RunOptions& options = {});

/// `imgcache ccfx`.
struct CcfxJob {
  std::vector<std::string> images{};
  std::string references{};  ///< one image, or one for each
  std::string output{};
  CcfxOptions options{};
};
JobSummary run(const CcfxJob& job, const RunOptions& options = {});

/// `imgcache footprint`.
struct FootprintJob {
  std::vector<std::string> images{};
  std::string output{};
  FootprintOptions options{};
};
JobSummary run(const FootprintJob& job, const RunOptions& options = {});

}  // namespace imgcache
