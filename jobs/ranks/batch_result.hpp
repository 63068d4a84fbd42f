#pragma once

#include <imgcache/image/stack.hpp>
#include <optional>

#include "core/packing.hpp"

namespace imgcache::jobs {

/// The results of some consecutive images, on their way to the rank that writes them.
struct BatchResult {
  std::int64_t position = 0;  ///< in the input's images
  std::int64_t count = 0;
  std::optional<Stack> images;
  detail::Packer rows;
};

void put_batch_result(detail::Packer& packer, const BatchResult& result);
BatchResult take_batch_result(detail::Unpacker& unpacker, Cache& cache);

}  // namespace imgcache::jobs
