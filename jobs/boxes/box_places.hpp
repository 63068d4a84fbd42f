#pragma once

#include <imgcache/jobs/box_options.hpp>
#include <imgcache/processors/extract.hpp>

#include "boxes/pick_files.hpp"
#include "io/file/file_stamp.hpp"
#include "io/format.hpp"

namespace imgcache::jobs {

/// Where some boxes are cut. It never changes once it is shared.
struct BoxPlaces {
  /// There may be too many to keep open.
  struct File {
    /// Throws FileError, also if it has changed.
    std::shared_ptr<const detail::Reader> open() const;

    std::string path;
    OpenOptions options;
    std::optional<detail::FileState> state{};
    std::shared_ptr<const detail::Reader> kept{};  ///< of a dataset, as only its reader can protect it
  };

  struct Field {
    std::size_t file = 0;
    std::int64_t position = 0;  ///< in that file
    Shape shape{};
    bool is_bottom_up = false;
    std::int64_t runs = 0;  ///< of consecutive boxes
    std::int64_t last_box = 0;
  };

  struct Box {
    std::int32_t field = 0;
    int x = 0;  ///< of its centre pixel
    int y = 0;
  };

  std::vector<File> files;
  std::vector<Field> fields;  ///< the micrographs
  std::vector<Box> boxes;
  ReadFiles read;
};

}  // namespace imgcache::jobs
