#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/backend.hpp"

// Which GPUs can be used. Nothing here calls CUDA.

namespace imgcache::detail {

/// Capabilities count as 90 for 9.0, and versions of CUDA as 12080 for 12.8.
struct CardFacts {
  int capability = 0;
  bool has_memory_pools = true;
  bool prohibited = false;  ///< by its compute mode
  int driver_version = 0;
};

struct BuildFacts {
  std::string_view architectures;  ///< as CMake names them, with spaces between: "80-real 90"
  int toolkit_version = 0;
};

/// Nothing if the card can be used; or else the rest of a sentence that begins with its name.
std::optional<std::string> why_unusable(const CardFacts& card, const BuildFacts& build);

struct GpuSurvey {
  std::vector<Device> usable;
  /// Why each of the others is not; or, without any card, why there is none.
  std::vector<std::string> refusals;

  /// Throws DeviceUnavailable, with the refusals, if none is usable.
  const Device& first() const;
};

GpuSurvey survey_gpus();

/// Usable or not. 0 also without a driver.
int count_cuda_cards();

}  // namespace imgcache::detail
