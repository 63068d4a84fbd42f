#pragma once

#include "boxes/box_places.hpp"

namespace imgcache::jobs {

/// Some of the rows of a table of picks, which are from one file.
struct PickFile {
  std::string path;
  std::int64_t first = 0;
};

/// The boxes of a table of picks, and the STAR file that describes them. Throws FileError.
class BoxList {
 public:
  /// Finds the micrographs and places the boxes. `picks` are as read_picks() gives them.
  BoxList(const Table& picks, std::vector<PickFile> files, const GivenMicrographs& given,
          const BoxOptions& options, const OpenOptions& open, BoxPlaces& places);
  BoxList(const BoxList&) = delete;
  BoxList& operator=(const BoxList&) = delete;
  ~BoxList();

  /// Of the first micrograph.
  std::optional<double> pixel_size() const;
  /// If the table records it.
  std::optional<Contrast> contrast() const;
  const std::vector<std::string>& notes() const;
  /// Under `skip_bad`, a line for each micrograph whose rows are left out.
  const std::vector<std::string>& skipped() const;

  /// With a row for each box, whose image is named as its row of the picks, such as 000001@picks.star.
  detail::TextFile star(const ExtractOptions& cutting) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache::jobs
