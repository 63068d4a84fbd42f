#pragma once

#include <imgcache/image/context.hpp>
#include <imgcache/jobs/run.hpp>

// Jobs that run the caller's function. <imgcache/jobs/run.hpp> says what they throw; an InvalidArgument from
// a MapJob's function becomes a FileError that names the inputs.

namespace imgcache {

/// Applies a function to each batch of some files, and writes the results in order.
struct MapJob {
  using Function = std::function<Stack(Context& context, const Stack& batch)>;

  std::vector<std::string> images{};  ///< several files act as one stack
  std::string output{};
  /// Returns real images, of one shape for all batches. With several devices it is called on their threads at
  /// once. A result should not depend on where the batches are cut.
  Function function{};
  std::string name = "map";  ///< the output's producer

  /// Writes only the mean of the results, without those that are not finite, and `after_mean` of that if
  /// given.
  bool mean = false;
  Function after_mean{};
  /// These put the inputs' headers right first, as in Preprocessing.
  std::optional<double> pixel_size{};
  bool phase_flipped = false;
  /// Called once for each device, on the thread that will call `function`, as to load a mask into its cache.
  std::function<void(Cache& cache, Context& context)> prepare{};
};
JobSummary run(const MapJob& job, const RunOptions& options = {});

/// Calls a function once, with a cache and a context that follow the RunOptions, on the first device.
struct CustomJob {
  std::function<void(Cache& cache, Context& context)> function{};
  std::string name = "custom";  ///< for messages
};
JobSummary run(const CustomJob& job, const RunOptions& options = {});

}  // namespace imgcache
