#pragma once

#include "report/result_statistics.hpp"
#include "run/input.hpp"
#include "run/messages.hpp"

namespace imgcache::jobs {

/// Notices that shifts pile up at their limit. It looks at a sample, as each particle's header must be read.
class ShiftWatch {
 public:
  ShiftWatch(const Input& particles, const AlignOptions& search);

  /// For each particle in turn.
  void add(const Alignment& found);
  void warn(Log& log) const;

 private:
  Stack particles_;
  std::optional<double> pixel_size_;
  std::int64_t step_;
  std::int64_t position_ = 0;
  ResultStatistics sample_;
};

}  // namespace imgcache::jobs
