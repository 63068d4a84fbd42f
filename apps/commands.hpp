#pragma once

#include "support/command_line.hpp"

// A subcommand is one source file with one of these functions, listed in main.cpp and in CMakeLists.txt.

namespace imgcache::app {

Command info_command();
Command show_command();
Command convert_command();
Command ccf_command();
Command ccfx_command();
Command footprint_command();
Command align_command();
Command classify_command();
Command transform_command();
Command select_command();
Command simulate_command();
Command devices_command();
Command bench_command();

}  // namespace imgcache::app
