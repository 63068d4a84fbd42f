#include "io/formats/eman_conventions.hpp"

#include <filesystem>

#include "core/eman_ctf.hpp"
#include "core/header_keys.hpp"

namespace imgcache::detail {

CtfCorrection correction_named_by(const std::string& path) {
  std::error_code ignored;
  for (const auto& spelling : {std::filesystem::path(path), std::filesystem::canonical(path, ignored)}) {
    const std::string name = spelling.filename();
    if (name.find("_ctf_wiener") != std::string::npos) return CtfCorrection::corrected;
    if (name.find("_ctf_flip") != std::string::npos) return CtfCorrection::phase_flipped;
  }
  return CtfCorrection::none;
}

void complete_ctf(Header& header, CtfCorrection named) {
  if (!header.contains(ctf_key)) return;
  if (const auto* value = header.find<Ctf>(ctf_key)) {
    if (value->correction >= named) return;
    Ctf ctf = *value;
    ctf.correction = named;
    return header.set(ctf_key, ctf);
  }
  // Even a mark of 0 is no evidence: EMAN2 copies it from the raw particle.
  if (named != CtfCorrection::none) header.set(flipped_key, std::int64_t{1});
  if (named == CtfCorrection::corrected) header.set(corrected_key, std::int64_t{1});
  if (header.pixel_size().value_or(placeholder_pixel_size) != placeholder_pixel_size) return;
  const std::optional<double> stated = pixel_size_of_ctf(header);
  if (stated > 0) {
    header.set_pixel_size(*stated);
  } else if (stated) {
    erase_pixel_size(header);
  }
}

}  // namespace imgcache::detail
