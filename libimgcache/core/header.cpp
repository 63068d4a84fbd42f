#include <cmath>
#include <imgcache/core/header.hpp>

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

}  // namespace imgcache
