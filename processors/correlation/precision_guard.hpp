#pragma once

#include <optional>
#include <string_view>

#include "correlation/magnitudes.hpp"
#include "image/batches.hpp"

namespace imgcache::detail {

/// Refuses, with a PrecisionLost, the plain correlation of operands whose map float32 cannot hold. A modest
/// reference settles that at once. Otherwise the batches are measured on their way, and the device is waited
/// for once.
class PrecisionGuard {
 public:
  /// Without references, for the autocorrelation. `operation` must outlive the guard.
  PrecisionGuard(Context& context, std::string_view operation, const Stack& images, const Stack* references);

  /// Before the batch's own step begins.
  void inspect(const Batch& batch) const;
  /// After the last batch.
  void finish() const;

 private:
  Context& context_;
  std::string_view operation_;
  std::optional<Magnitude> shared_;  ///< of the reference, if all images have the same
  Piece lost_;                       ///< a MagnitudePair; empty if there is nothing to inspect
};

/// The same for one pair.
void require_precision(Context& context, std::string_view operation, const Piece& image,
                       const Piece& reference);

}  // namespace imgcache::detail
