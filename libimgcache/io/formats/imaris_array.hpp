#pragma once

#include "io/array/array_reader.hpp"
#include "io/hdf5/links.hpp"

namespace imgcache::detail {

/// Imaris keeps a dataset for each time and channel, padded to whole chunks. Gives the one that is named
/// without its padding, or with `all` every one of that resolution. Nothing for any other dataset. Needs the
/// lock.
std::optional<ArrayFile> open_imaris_array(const std::shared_ptr<const Hdf5Input>& input,
                                           const std::string& name, bool all);

}  // namespace imgcache::detail
