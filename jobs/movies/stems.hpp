#pragma once

#include <span>

#include "micrographs/micrograph_pass.hpp"

namespace imgcache::jobs {

constexpr const char* index_stem = "corrected_micrographs";
constexpr const char* unweighted_suffix = "_noDW";
constexpr const char* spectrum_suffix = "_PS";

/// Sets each task's key to the stem of its outputs. That is the movie's own, unless another movie has it too:
/// it then gains the name of its dataset, its folder or its extension, or else a number. With
/// RunOptions::update, the stems of earlier runs stay with their movies.
void choose_stems(Run& run, std::span<MicrographTask> tasks, const std::string& folder,
                  const Journal& journal);

}  // namespace imgcache::jobs
