#pragma once

#include "micrographs/micrograph_list.hpp"

namespace imgcache::jobs {

/// Opens one micrograph after another, for one thread. A stack stays open for the next.
class MicrographImages {
 public:
  struct Opened {
    detail::OpenFile file;
    std::int64_t position;  ///< in the file
    Stack image;            ///< of one, with the pixel size and the CTF of its list in its header
  };

  MicrographImages(Cache& cache, OpenOptions options) : cache_(cache), options_(std::move(options)) {}

  /// Reads no pixels. A TIFF file that a STAR file lists is read as RELION reads it. Throws FileError.
  Opened open(const Micrograph& source);

 private:
  Cache& cache_;
  OpenOptions options_;
  std::optional<detail::OpenFile> file_;
};

}  // namespace imgcache::jobs
