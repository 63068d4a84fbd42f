#pragma once

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>
#include <imgcache/core/error.hpp>
#include <optional>
#include <string>

#include "io/file/input_file.hpp"

namespace imgcache::detail {

/// A file that ends early, but whose header still says how many images it was meant to have.
class TruncatedStack : public FileError {
 public:
  static constexpr int most_believed = 1 << 21;

  TruncatedStack(const std::string& path, const std::string& cause, double claimed)
      : FileError(path, cause), count_(claimed <= most_believed ? static_cast<std::int64_t>(claimed) : 0) {}

  /// 0 if the claim is more likely damage than truth.
  std::int64_t count() const { return count_; }

 private:
  std::int64_t count_;
};

/// Under OpenOptions::skip_bad, a truncated file is read as far as it goes.
class MissingEnd {
 public:
  /// Of a file that is whole.
  MissingEnd() = default;
  /// The file's pixels start at `offset`, in parts of `part_bytes`. Throws `error` unless its claim is
  /// believed and a part is whole.
  MissingEnd(const TruncatedStack& error, const InputFile& file, double offset, double part_bytes)
      : cause_(error.what()) {
    using Count = boost::counting_iterator<std::int64_t>;
    whole_parts_ = *std::partition_point(Count(0), Count(error.count()), [&](std::int64_t part) {
      return file.holds(offset + static_cast<double>(part + 1) * part_bytes);
    });
    if (whole_parts_ == 0) throw TruncatedStack(error);
  }

  std::int64_t whole_parts() const { return whole_parts_; }
  /// Why this part cannot be read, if it is missing.
  std::optional<std::string> damage(std::int64_t part) const {
    return part < whole_parts_ ? std::nullopt : std::optional(cause_);
  }

 private:
  std::int64_t whole_parts_ = INT64_MAX;
  std::string cause_;
};

}  // namespace imgcache::detail
