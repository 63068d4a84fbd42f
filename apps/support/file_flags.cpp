#include "support/file_flags.hpp"

namespace imgcache::app {

std::vector<Flag> reading_flags(OpenOptions& options) {
  return {
      toggle("--volume", "Take each input file as one 3D image, not as a stack of sections", options.volume),
      toggle("--skip-bad", "Go on past damaged stacks of a list or of several inputs, and mark their rows",
             options.skip_bad)};
}

std::vector<Flag> writing_flags(WriteOptions& options) {
  return {
      toggle("--float16", "Write pixels in half precision", options.float16),
      toggle("--in-place",
             "Add a dataset to an HDF5 file without copying the file first. A kill or a full disk may then "
             "destroy the whole file",
             options.in_place)};
}

}  // namespace imgcache::app
