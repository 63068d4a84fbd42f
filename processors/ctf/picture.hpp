#pragma once

#include <imgcache/image/context.hpp>
#include <optional>

#include "ops/ctf_terms.hpp"

namespace imgcache::detail {

/// The rings of a stored spectrum from -1 to 1, all equally strong, with those of the CTF in the left half.
Image ctf_picture(Context& context, const Image& spectrum, const std::optional<CtfTerms>& ctf);

}  // namespace imgcache::detail
