#include "commands.hpp"

namespace imgcache::app {

Command register_command() {
  const auto job = std::make_shared<RegisterJob>();
  const auto set_reference = [job](const std::string& text) {
    const bool is_number = !text.empty() && text.find_first_not_of("-0123456789") == std::string::npos;
    (is_number ? set_integer(job->reference_frame, 0) : set_path(job->reference))(text);
  };
  return {.name = "register",
          .summary = "Remove the drift from a time lapse or any other series",
          .example = "lapse.tif -o still.tif --shifts shifts.csv --mean mean.tif",
          .flags = {arguments("STACK", "The frames, 2D or 3D, in one file or several", job->images),
                    {"-o,--output", "OUT", "Write the frames moved back, in their own type",
                     set_path(job->output)},
                    {"--shifts", "TABLE", "Write how far each frame has moved", set_path(job->shifts)},
                    {"--mean", "OUT", "Write the mean of the moved frames, as float32", set_path(job->mean)},
                    {"--report", "PAGE.html", "Plot the path, and show the mean before and after",
                     set_path(job->report)},
                    {"--reference", "FRAME|FILE", "Count the drift from this; default: the first frame",
                     set_reference},
                    {"--channel", "N", "Measure this channel, from 0, and move all",
                     set_integer(job->channel, 0)},
                    toggle("--crop", "Keep the area that all frames share", job->crop),
                    {"--patches", "N", "Also undo a smooth warp, measured on N by N patches",
                     set_integer(job->patches, 2, 16)}},
          .action = running(job),
          .traits = {.reads = true, .writes = true, .computes = true, .keeps_type = true}};
}

}  // namespace imgcache::app
