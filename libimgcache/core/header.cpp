#include <algorithm>
#include <cmath>
#include <imgcache/core/header.hpp>

#include "core/eman_ctf.hpp"
#include "core/header_keys.hpp"

namespace imgcache {

std::optional<double> Header::pixel_size() const {
  const auto found = attributes_.find(std::string_view("apix_x"));
  if (found == attributes_.end()) return std::nullopt;
  double size = 0;
  if (const auto* real = std::get_if<double>(&found->second)) size = *real;
  if (const auto* whole = std::get_if<std::int64_t>(&found->second)) size = static_cast<double>(*whole);
  if (size > 0 && std::isfinite(size)) return size;
  return std::nullopt;
}

void Header::set_pixel_size(double angstroms) {
  for (const char* key : {"apix_x", "apix_y", "apix_z"}) set(key, angstroms);
}

const std::optional<Ctf> Header::ctf() const {
  const auto found = attributes_.find(std::string_view(detail::ctf_key));
  if (found == attributes_.end()) return std::nullopt;
  const auto* value = std::get_if<Ctf>(&found->second);
  std::optional<Ctf> ctf = value != nullptr ? *value : detail::read_eman_ctf(*this);
  // EMAN2's flags would come next. Looking each up would take longer than a GPU takes for a small image.
  const auto next = std::next(found);
  if (ctf && next != attributes_.end() && next->first.starts_with(found->first))
    ctf->correction = std::max(ctf->correction, detail::flagged_correction(*this));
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
