#include "device/card_support.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <sstream>

namespace imgcache::detail {
namespace {

constexpr int least_capability = 75;

struct CodeForCard {
  bool machine_code = false;
  bool ptx = false;
};

CodeForCard code_for(int capability, std::string_view architectures) {
  CodeForCard code;
  std::istringstream words{std::string(architectures)};
  for (std::string word; words >> word;) {
    std::istringstream parts(word);
    int built = 0;
    std::string suffix;
    if (!(parts >> built)) return {true, true};  // the compiler's own flags chose
    parts >> suffix;
    // "90a" serves that capability alone, and "100f" its family. Plain machine code serves its family too.
    if (capability < built || (suffix.starts_with('a') && capability != built)) continue;
    const bool same_family = capability / 10 == built / 10;
    code.machine_code |= same_family && !suffix.ends_with("-virtual");
    code.ptx |= (same_family || !suffix.starts_with('f')) && !suffix.ends_with("-real");
  }
  return code;
}

std::string cuda_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace

std::optional<std::string> why_unusable(const CardFacts& card, const BuildFacts& build) {
  const std::string has =
      fmt::format("has compute capability {}.{}", card.capability / 10, card.capability % 10);
  if (card.capability < least_capability) return has + ", and imgcache needs 7.5 or later";
  if (!card.has_memory_pools) return "has no memory pools, which imgcache needs; a vGPU often lacks them";
  if (card.prohibited) return "is in the compute mode \"prohibited\"";
  const CodeForCard code = code_for(card.capability, build.architectures);
  if (code.machine_code || (code.ptx && card.driver_version >= build.toolkit_version)) return std::nullopt;
  const std::string rebuild = fmt::format("build with -DCMAKE_CUDA_ARCHITECTURES={}", card.capability);
  if (!code.ptx)
    return fmt::format("{}, and this build has code only for {}; {}", has, build.architectures, rebuild);
  return fmt::format(
      "{}, for which this build has only PTX of CUDA {}, and the driver compiles up to {}; update the "
      "driver, or {}",
      has, cuda_version(build.toolkit_version), cuda_version(card.driver_version), rebuild);
}

const Device& GpuSurvey::first() const {
  if (usable.empty()) throw DeviceUnavailable(fmt::format("{}", fmt::join(refusals, "; ")));
  return usable.front();
}

GpuSurvey survey_gpus() {
  GpuSurvey survey;
  for (int index = 0; index < std::max(count_cuda_cards(), 1); ++index) {
    try {
      survey.usable.push_back(Device::cuda(index));
    } catch (const DeviceUnavailable& refusal) {
      survey.refusals.emplace_back(refusal.what());
    }
  }
  return survey;
}

}  // namespace imgcache::detail
