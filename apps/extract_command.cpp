#include "commands.hpp"

namespace imgcache::app {

Command extract_command() { return {.name = "extract"}; }

}  // namespace imgcache::app
