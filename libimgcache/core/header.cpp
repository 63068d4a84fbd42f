#include <algorithm>
#include <cmath>
#include <imgcache/core/header.hpp>

#include "core/eman_ctf.hpp"
#include "core/header_keys.hpp"

namespace imgcache {

std::optional<double> Header::pixel_size() const {
  double size = 0;
  if (const auto* real = find<double>("apix_x")) size = *real;
  if (const auto* whole = find<std::int64_t>("apix_x")) size = static_cast<double>(*whole);
  if (size > 0 && std::isfinite(size)) return size;
  return std::nullopt;
}

void Header::set_pixel_size(double angstroms) {
  for (const char* key : {"apix_x", "apix_y", "apix_z"}) set(key, angstroms);
}

const std::optional<Ctf> Header::ctf() const {
  if (!contains(detail::ctf_key)) return std::nullopt;
  const auto* value = find<Ctf>(detail::ctf_key);
  std::optional<Ctf> ctf = value != nullptr ? *value : detail::read_eman_ctf(*this);
  if (ctf) ctf->correction = std::max(ctf->correction, detail::flagged_correction(*this));
  return ctf;
}

void Header::set_ctf(const Ctf& ctf) {
  using namespace detail;
  if (!std::isfinite(std::abs(ctf.defocus_u) + std::abs(ctf.defocus_v) + ctf.defocus_angle + ctf.voltage +
                     ctf.spherical_aberration + ctf.phase_shift)) {
    throw InvalidArgument("a CTF needs finite numbers");
  }
  if (ctf.voltage <= 0) throw InvalidArgument("a CTF needs a positive voltage");
  if (!(std::abs(ctf.amplitude_contrast) <= 1))
    throw InvalidArgument("a CTF needs an amplitude contrast from -1 to 1");

  if (const auto* text = find<std::string>(ctf_key)) set(replaced_ctf_key, *text);
  for (const char* key : {contrast_key, flipped_key, premultiplied_key, corrected_key}) {
    if (const auto found = attributes_.find(key); found != attributes_.end()) attributes_.erase(found);
  }
  set(ctf_key, ctf);
}

}  // namespace imgcache
