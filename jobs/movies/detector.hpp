#pragma once

#include <span>

#include "micrographs/micrograph_pass.hpp"
#include "movies/movie.hpp"

namespace imgcache::jobs {

/// Words that change with the job's gain and defects. Throws FileError if either cannot be read.
std::vector<std::string> detector_words(const MotionJob& job);

/// A job's gain and defects on one device, lying as the frames do.
class Detector {
 public:
  /// All ranks make one together. Rank 0 looks at the first usable movie, and writes what RELION could not
  /// use as it stands. Throws FileError if the gain or the defects fit no movie, or if the movies cannot tell
  /// the gain's use.
  Detector(const MotionJob& job, Run& run, std::span<const MicrographTask> tasks, Journal& journal);

  /// Throws FileError unless the movie is like that first one.
  void require_fit(const Movie& movie) const;

  std::optional<Image> gain;  ///< to multiply by
  std::optional<Image> defects;
  // For trajectory files. Empty if there is none.
  std::string gain_name;
  std::string defects_name;

 private:
  /// What rank 0 finds.
  struct Finding {
    Shape frames;
    bool is_eer = false;
    bool is_flipped_tiff = false;
    GainUse use{};
  };

  std::optional<Finding> examine(Run& run, std::span<const MicrographTask> tasks, const Journal& journal);
  std::optional<GainUse> recognise(Run& run, const Movie& movie, const Finding& finding,
                                   const Journal& journal);
  const Image& stored_gain(Run& run, const Finding& finding);
  void prepare_gain(Run& run);
  void prepare_defects(Run& run);
  std::string keep_copy(Run& run, const std::string& kind, PixelType type,
                        const std::function<Image()>& make) const;

  const MotionJob& job_;
  std::optional<Finding> finding_;
  std::optional<Image> stored_gain_;
  FileInfo gain_info_;
  std::optional<JournalEntry> recognised_;
};

}  // namespace imgcache::jobs
