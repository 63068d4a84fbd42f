#pragma once

#include "ctf/thon_model.hpp"

namespace imgcache::detail {

/// Round objects, box filters, interpolation and shifted copies all leave ripples that are evenly spaced in
/// frequency, and a few of those keep step with some CTF. Given a model that is fitted to a CTF's products
/// and has about so many `periods`, this says by how much the best such ripple lowers its deviance.
double gain_of_even_ripple(const ThonModel& model, std::span<const ThonSums> products, double periods);

}  // namespace imgcache::detail
