#pragma once

#include <imgcache/processors/classify.hpp>
#include <span>
#include <string>

#include "classes/listed_particles.hpp"

// The STAR files by which RELION's own 2D job describes its classes. They have the form of RELION 3.1, which
// later versions read too. Paths hold in the working folder, as RELION's do.

namespace imgcache::jobs {

/// The blocks of a _model.star. `averages` is the stack of the classes.
std::string relion_model(const Classification& result, std::span<const ListedParticle> particles,
                         const std::string& averages);

/// The part of an _optimiser.star by which RELION 4 and later find a job's classes, and rank them. `ctf` is
/// that of the particles, if they have one.
std::string relion_optimiser(const Classification& result, const Preprocessing& preprocessing,
                             const std::optional<Ctf>& ctf, const std::string& model,
                             const std::string& data);

}  // namespace imgcache::jobs
