#pragma once

#include <imgcache/core/communicator.hpp>
#include <imgcache/processors/average.hpp>

namespace imgcache::detail {

/// Every rank's averager then holds the particles of all.
void combine(Averager& averager, Communicator& ranks);

}  // namespace imgcache::detail
