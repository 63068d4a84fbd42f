#pragma once

#include <functional>
#include <limits>

#include "ranks/batch_result.hpp"
#include "run/run.hpp"

namespace imgcache::jobs {

/// One pass over an input. The ranks take blocks of it in turn, and rank 0 writes all results
/// in order.
struct SharedPass {
  /// Fills in the images or the rows of a result.
  std::function<void(const Stack& batch, BatchResult& result)> compute;
  /// Called only on rank 0.
  std::function<void(const BatchResult& result)> write;
  /// The images before this position are passed over.
  std::int64_t first = 0;
  /// The largest batch. That of rank 0 counts.
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
};

/// Starts the run, and makes the pass. Each batch then leaves the device.
void run_pass(Run& run, const Input& input, const SharedPass& pass);

/// A pass that makes an image of each, and writes them to `path`.
void map_images(Run& run, const Input& input, const std::string& path,
                const std::function<Stack(const Stack& batch, std::int64_t position)>& make);

}  // namespace imgcache::jobs
