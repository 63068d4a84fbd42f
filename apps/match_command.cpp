#include "commands.hpp"

namespace imgcache::app {

Command match_command() { return {.name = "match"}; }

}  // namespace imgcache::app
