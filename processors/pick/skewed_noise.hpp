#pragma once

#include "pick/field.hpp"

// Low counts give more bright peaks than dark ones, so there one contrast cannot show what noise scores in
// the other.

namespace imgcache::detail {

struct ScrambledField {
  int long_tail;  ///< the sign of the peaks that the noise favours
  Field field;
};

/// A field with the same noise and no objects, unless a mean over an object has next to no skew. The diameter
/// is in working pixels.
std::optional<ScrambledField> scrambled_if_skewed(Context& context, const Field& field, double diameter);

}  // namespace imgcache::detail
