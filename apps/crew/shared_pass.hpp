#pragma once

#include <functional>
#include <limits>

#include "crew/parcel.hpp"
#include "support/run.hpp"

namespace imgcache::app {

/// One pass over an input. The crew's members take blocks of it in turn, and the leader writes all results
/// in order.
struct SharedPass {
  /// Fills in the images or the rows of a parcel.
  std::function<void(const Stack& batch, Parcel& parcel)> compute;
  /// Called only on the leader.
  std::function<void(const Parcel& parcel)> write;
  /// The images before this position are passed over.
  std::int64_t first = 0;
  /// The largest batch. The leader's holds.
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
};

/// Starts the run, and makes the pass. Each batch then leaves the device.
void run_pass(Run& run, const Input& input, const SharedPass& pass);

/// A pass that makes an image of each, and writes them to `path`.
void map_images(Run& run, const Input& input, const std::string& path,
                const std::function<Stack(const Stack& batch, std::int64_t position)>& make);

}  // namespace imgcache::app
