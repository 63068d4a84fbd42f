#include <fmt/core.h>

#include "commands.hpp"
#include "support/optics_flags.hpp"

namespace imgcache::app {

Command project_command() {
  const auto job = std::make_shared<ProjectJob>();
  return {
      .name = "project",
      .summary = "Project a 3D map, to make references for align",
      .example = "map.mrc -o views.star --step 10 --symmetry D2",
      .flags = {argument("MAP", "A 3D map", job->map),
                output_flag("OUT", "The stack or its STAR file; the other is written beside it", job->output),
                {"--step", "DEGREES",
                 fmt::format("The distance between even directions; default: {}", ProjectJob::default_step),
                 set_number(job->step, 0.1, 180)},
                offering("C1 C2 C3 C4 C5 C6 C7 D2 D3 D7 T O I1 I2 I3 I4",
                         {"--symmetry", "GROUP",
                          "Leave out the directions that Cn, Dn, T, O or I1 to I4 repeats; default: C1",
                          set_path(job->symmetry)}),
                {"--angles", "FILE.star", "Project at this table's angles and origins instead",
                 set_path(job->angles)},
                {"--pixel-size", "ANGSTROMS", "The map's pixel size, if its file lacks it or has it wrong",
                 set_angstroms(job->pixel_size)}},
      .action = running(job),
      .traits = {.reads = true, .writes = true, .computes = true},
      .unlisted = {"--stack", "--skip-bad", "--eer-grouping", "--eer-upsampling"}};
}

}  // namespace imgcache::app
