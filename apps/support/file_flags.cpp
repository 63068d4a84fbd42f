#include "support/file_flags.hpp"

#include <imgcache/core/error.hpp>

namespace imgcache::app {

std::vector<Flag> reading_flags(OpenOptions& options) {
  const auto choose = [&options](bool& reading) {
    return [&options, &reading](const std::string&) {
      reading = true;
      if (options.volume && options.stack) throw UsageError("--volume and --stack exclude each other");
    };
  };
  const auto set_bytes = [&options](const std::string& text) {
    if (text != "signed" && text != "unsigned")
      throw InvalidArgument("'" + text + "' is not signed or unsigned");
    options.signed_bytes = text == "signed";
  };
  return {
      {"--volume", "", "Take each input file as one 3D image, not as a stack of sections",
       choose(options.volume)},
      {"--stack", "", "Take the sections of an MRC file as 2D images, even if it looks like a volume",
       choose(options.stack)},
      offering("signed unsigned",
               {"--bytes", "signed|unsigned",
                "How MRC files of mode 0 are read; default: as the header suggests", set_bytes}),
      toggle("--skip-bad", "Go on past damaged stacks and images, and mark their rows", options.skip_bad)};
}

std::vector<Flag> writing_flags(WriteOptions& options) {
  return {
      toggle("--float16", "Write pixels in half precision", options.float16),
      toggle("--in-place",
             "Add a dataset to an HDF5 file without copying the file first. A kill or a full disk may then "
             "destroy the whole file",
             options.in_place)};
}

Flag tiff_rows_flag(OpenOptions& open, WriteOptions& write) {
  const auto set_rows = [&open, &write](const std::string& text) {
    if (text != "top" && text != "bottom") throw InvalidArgument("'" + text + "' is not top or bottom");
    open.tiff_rows = write.tiff_rows = text == "top" ? TiffRows::top : TiffRows::bottom;
  };
  return offering("top bottom", {"--tiff-rows", "top|bottom",
                                 "Which row of a TIFF page is y = 0: the top one, as in an array, or the "
                                 "bottom one, as in RELION; default: by where the images come from",
                                 set_rows});
}

}  // namespace imgcache::app
