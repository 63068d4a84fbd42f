#include "commands.hpp"

namespace imgcache::app {

Command extract_command() {
  const auto job = std::make_shared<ExtractJob>();
  return {
      .name = "extract",
      .summary = "Cut, bin and normalise a box at each pick, as RELION does",
      .example = "picks.star --box 256 --bin 4 -o particles.star",
      .flags = {arguments("PICKS", "Tables of picks: CSV, JSON, STAR or FILE.h5:/TABLE; several act as one",
                          job->picks),
                output_flag("OUT", "Write the stack, or its STAR file; the other goes beside it",
                            job->output)},
      .action = running(job),
      .traits = {.reads = true, .writes = true, .computes = true, .takes_picks = true},
      .unlisted = {"--volume", "--stack", "--resident", "--eer-grouping", "--eer-upsampling"}};
}

}  // namespace imgcache::app
