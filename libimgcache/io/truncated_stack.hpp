#pragma once

#include <imgcache/core/error.hpp>

namespace imgcache::detail {

/// A file that ends early, but whose header still says how many images it was meant to have.
class TruncatedStack : public FileError {
 public:
  TruncatedStack(const std::string& path, const std::string& cause, double claimed)
      : FileError(path, cause), count_(claimed <= most_believed ? static_cast<std::int64_t>(claimed) : 0) {}

  /// 0 if the claim is more likely damage than truth.
  std::int64_t count() const { return count_; }

 private:
  static constexpr double most_believed = 1 << 21;

  std::int64_t count_;
};

}  // namespace imgcache::detail
