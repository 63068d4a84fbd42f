#pragma once

#include "pick/field.hpp"

// Low counts give more bright peaks than dark ones, so there one contrast cannot show what noise scores in
// the other.

namespace imgcache::detail {

/// The sign of the noise's long tail, or 0 if a mean over an object has next to none. The diameter is in
/// working pixels.
int long_tail_of(Context& context, const Field& field, double diameter);

/// An image like this one, of pixels that are drawn at random from where nothing stands out.
Image scrambled_noise(Context& context, const Image& image, const Field& field);

}  // namespace imgcache::detail
