#pragma once

#include <imgcache/jobs/run.hpp>
#include <imgcache/processors/align.hpp>
#include <imgcache/processors/classify.hpp>
#include <utility>

// Jobs on 2D particles and their tables of poses, which are CSV, JSON, STAR or LST. Several input files act
// as one stack, and an optional file that is empty is not used. <imgcache/jobs/run.hpp> says what they throw.

namespace imgcache {

/// `imgcache align`. It shares the particles among devices, and saves its progress in `poses` +
/// ".checkpoint".
struct AlignJob {
  std::vector<std::string> particles{};
  std::string references{};
  std::string poses{};
  std::string aligned{};                       ///< optional: the particles, moved onto their references
  std::string averages{};                      ///< optional: the average of each reference's particles
  std::string report{};                        ///< optional: an HTML page
  AlignOptions options{};                      ///< its `progress` is not used: RunOptions has the job's
  std::optional<double> diameter_angstroms{};  ///< in place of the preprocessing's diameter in pixels
  std::int64_t top = 1;                        ///< rows for each particle, best first; more need CSV or JSON
};
JobSummary run(const AlignJob& job, const RunOptions& options = {});

/// `imgcache classify`. It shares the particles among devices, and saves its progress in the folder.
struct ClassifyJob {
  std::vector<std::string> particles{};
  std::int64_t classes = 0;   ///< for picks, 0 chooses by their count
  std::string folder{};       ///< gets the classes, the poses, the selection and, from STAR, RELION's files
  std::string report{};       ///< optional: an HTML page
  ClassifyOptions options{};  ///< its `progress` is not used: RunOptions has the job's
  std::optional<double> diameter_angstroms{};  ///< in place of the preprocessing's diameter in pixels
};
JobSummary run(const ClassifyJob& job, const RunOptions& options = {});

/// `imgcache transform`: writes an image for each row of a table of poses or peaks.
struct TransformJob {
  std::vector<std::string> images{};
  std::string poses{};
  std::string output{};
  bool by_position = false;  ///< takes the images for the table's own, if they are as many
};
JobSummary run(const TransformJob& job, const RunOptions& options = {});

/// `imgcache select`: writes the rows of a table that pass all of the tests given.
struct SelectJob {
  using ClassRange = std::pair<std::int64_t, std::int64_t>;  ///< both ends are included

  std::string poses{};
  std::string output{};
  std::vector<ClassRange> classes{};  ///< none: all
  /// Whether `classes` counts from 0, as pictures do, or from 1, as RELION does. A STAR file needs it.
  std::optional<int> from{};
  std::optional<double> min_score{};
  std::string particles{};   ///< optional: the images that the table is about
  bool by_position = false;  ///< takes `particles` for the table's own, if they are as many
  std::string references{};  ///< optional: gives STAR and LST their class numbers and directions
  bool keep_poses = true;    ///< false only names the particles
};
JobSummary run(const SelectJob& job, const RunOptions& options = {});

}  // namespace imgcache
