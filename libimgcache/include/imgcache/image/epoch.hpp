#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <memory>
#include <optional>
#include <vector>

namespace imgcache {

struct EpochOptions {
  std::int64_t batch_size = 256;
  bool shuffle = false;
  std::uint64_t seed = 0;  ///< give each epoch its own
  bool drop_last = false;  ///< leaves out a last batch that is not full
  /// How many images are shuffled together. Default: all if the device can hold them, and otherwise a quarter
  /// of its budget. The order depends on nothing but this, the seed, the batch size and the stack.
  std::optional<std::int64_t> buffer{};
};

/// One pass over a stack in batches on the device, as for training. Each image comes once. To be shuffled, a
/// stack that the device cannot hold is read in long runs, in random order, into a buffer from which the
/// batches are drawn. For one thread at a time.
class Epoch {
 public:
  struct Batch {
    Stack images;
    std::vector<std::int64_t> positions;  ///< in the whole stack
  };

  /// Throws InvalidArgument unless the batch size and the buffer are at least 1.
  Epoch(Context& context, Stack images, const EpochOptions& options = {});
  Epoch(Epoch&&) noexcept;
  Epoch& operator=(Epoch&&) noexcept;
  ~Epoch();

  /// The number of batches.
  std::int64_t size() const;
  /// Nothing after the last. Throws what select() does, and can then be called again.
  std::optional<Batch> next(Context& context);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache
