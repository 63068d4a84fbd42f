#pragma once

#include <imgcache/core/header.hpp>
#include <optional>

// The CTF as EMAN HDF and LST store it: a string under "ctf", and flags beside it. eman_attributes() makes
// them, and this reads them.

namespace imgcache::detail {

constexpr const char* flipped_key = "ctf_phase_flipped";
constexpr const char* premultiplied_key = "ctf_premultiplied";
constexpr const char* corrected_key = "ctf_corrected";
/// The part of the string's one phase that is amplitude contrast, where the rest is a phase shift.
constexpr const char* contrast_key = "ctf_amplitude_contrast";
/// The string that a Ctf replaced, for its B factor and its curves.
constexpr const char* replaced_ctf_key = "ctf_replaced";

/// Nothing if it was never filled in. Throws InvalidArgument if it is malformed.
std::optional<Ctf> read_eman_ctf(const Header& header);

CtfCorrection flagged_correction(const Header& header);

/// That which the string repeats, or 0 if it was unknown. Nothing if there is no sound string.
std::optional<double> pixel_size_of_ctf(const Header& header);

}  // namespace imgcache::detail
