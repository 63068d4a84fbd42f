#pragma once

#include <memory>

#include "cache/source.hpp"
#include "device/executor.hpp"

namespace imgcache::detail {

/// How some images go to the device as their file holds them, and are decoded there.
class Decoding {
 public:
  /// Null if the host has to decode them, or would be the quicker.
  static std::unique_ptr<Decoding> plan(DeviceKind device, const Source& source, std::int64_t first,
                                        std::int64_t count);

  virtual ~Decoding() = default;

  /// The device memory that it needs meanwhile. It starts with the items, which are uploaded.
  virtual std::int64_t scratch_bytes() const = 0;
  virtual std::int64_t items() const = 0;
  virtual std::int64_t item_bytes() const = 0;
  /// Many threads call it at once.
  virtual void fill(std::byte* to, std::int64_t first, std::int64_t count) const = 0;

  /// Once the items are uploaded. False if the images are damaged or unusual. They are then left to the
  /// host, so that it alone decides what is an error.
  virtual bool run(const Executor& executor, std::byte* scratch, std::byte* to, std::int64_t bytes) const = 0;
};

}  // namespace imgcache::detail
