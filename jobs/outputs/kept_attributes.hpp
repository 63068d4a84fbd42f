#pragma once

#include "io/open_stack.hpp"

namespace imgcache::jobs {

/// Those attributes of an input dataset that are still true of the images that `job` made of it. Only their
/// names and lengths can tell.
std::vector<detail::StoredAttribute> attributes_to_keep(const detail::OpenFile& input, const FileInfo& result,
                                                        const std::string& job);

}  // namespace imgcache::jobs
