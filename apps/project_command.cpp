#include "commands.hpp"

namespace imgcache::app {

Command project_command() { return {.name = "project"}; }

}  // namespace imgcache::app
