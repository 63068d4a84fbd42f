#pragma once

#include <imgcache/image/context.hpp>
#include <imgcache/jobs/run.hpp>
#include <imgcache/tables/table.hpp>
#include <variant>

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
  /// Words for what the functions do, which datasets keep in their command. RunOptions::update needs them,
  /// and redoes the results when they change.
  std::optional<std::vector<std::string>> settings{};
};
JobSummary run(const MapJob& job, const RunOptions& options = {});

/// Calls a function with the whole stack, or with RunOptions::each for each input, and writes what it gives.
struct StackJob {
  using Result = std::variant<Stack, Table>;

  std::vector<std::string> images{};
  std::vector<std::string> outputs{};
  /// Returns a result for each output. `input` is the name of the images. With several devices it is called
  /// on their threads at once.
  std::function<std::vector<Result>(Cache& cache, Context& context, const Stack& images,
                                    const std::string& input)>
      function{};
  std::string name = "each";                           ///< the outputs' producer
  std::optional<std::vector<std::string>> settings{};  ///< as in MapJob
};
JobSummary run(const StackJob& job, const RunOptions& options = {});

/// Calls a function once, with a cache and a context that follow the RunOptions, on the first device.
struct CustomJob {
  std::function<void(Cache& cache, Context& context)> function{};
  std::string name = "custom";  ///< for messages
};
JobSummary run(const CustomJob& job, const RunOptions& options = {});

}  // namespace imgcache
