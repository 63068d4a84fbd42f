#pragma once

#include <cstdint>

namespace imgcache::detail {

/// Somewhere that images can be read from again and again, by many threads at once.
class Source {
 public:
  virtual ~Source() = default;
  virtual void read(std::int64_t first, std::int64_t count, float* pixels) const = 0;
};

}  // namespace imgcache::detail
