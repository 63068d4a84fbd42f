#pragma once

#include <imgcache/image/stack.hpp>
#include <optional>

#include "core/packing.hpp"

namespace imgcache::app {

/// The results of some consecutive images, on their way to the member that writes them.
struct Parcel {
  std::int64_t position = 0;  ///< in the input's images
  std::int64_t count = 0;
  std::optional<Stack> images;
  detail::Packer rows;
};

void put_parcel(detail::Packer& packer, const Parcel& parcel);
Parcel take_parcel(detail::Unpacker& unpacker, Cache& cache);

}  // namespace imgcache::app
