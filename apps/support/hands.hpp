#pragma once

#include <imgcache/processors/align.hpp>
#include <optional>

#include "support/run.hpp"

namespace imgcache::app {

/// For STAR output, which holds no mirror. Where one of the two is a TIFF file whose top row comes first and
/// the other is in RELION's order, RELION sees their rows reversed. This gives the references so, unless a
/// sample of the particles fits them as they are.
std::optional<Stack> reversed_references(Run& run, const Input& particles, const Input& references,
                                         AlignOptions search);

}  // namespace imgcache::app
