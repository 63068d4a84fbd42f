#pragma once

#include <optional>

#include "cache/source.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// Inflates images on the GPU with nvCOMP. That checks nothing, and damage can make it write anywhere, so it
/// only ever gets streams that have passed on the host.
class Inflation {
 public:
  /// Nothing if nvCOMP is absent, or would not be the quicker for these images.
  static std::optional<Inflation> plan(DeviceKind device, const Source& source, std::int64_t first,
                                       std::int64_t count);

  /// The device memory that it needs meanwhile. It starts with a slot for each stream.
  std::int64_t scratch_bytes() const;
  std::int64_t slots() const { return streams_.count; }
  std::int64_t slot_bytes() const;
  void fill_slot(std::int64_t number, std::byte* slot) const;

  /// Once the slots are uploaded. False, with nothing done, if nvCOMP declines.
  bool run(const Executor& executor, std::byte* scratch, std::byte* to, std::int64_t bytes) const;

 private:
  explicit Inflation(DeflatedStreams streams) : streams_(std::move(streams)) {}

  DeflatedStreams streams_;
};

}  // namespace imgcache::detail
