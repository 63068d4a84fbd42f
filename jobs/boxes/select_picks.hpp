#pragma once

#include <imgcache/jobs/particles.hpp>

#include "run/run.hpp"

namespace imgcache::jobs {

/// Does the job, and returns true, if its table is of picks, or would otherwise lose where its boxes are.
bool select_picks(const SelectJob& job, Run& run);

}  // namespace imgcache::jobs
