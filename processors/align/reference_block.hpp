#pragma once

#include <vector>

#include "align/spectrum_table.hpp"
#include "common/arrays.hpp"
#include "particles/masked_images.hpp"
#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// The means round one ring of a reference's spectrum.
struct RingPower {
  float power;
  float turning;  ///< of the derivative by the angle
};

/// Consecutive references, masked, normalised and transformed. One that is not usable is zeros.
class ReferenceBlock {
 public:
  /// `position` is that of the first among all references.
  ReferenceBlock(Context& context, const Stack& references, std::int64_t position,
                 const Preprocessor& preprocessor);

  static std::int64_t bytes_for_each(const Preprocessor& preprocessor);

  const Piece& memory() const { return arrays_.memory(); }
  SpectrumTable table(const Step::Ref<const float>& block) const;
  /// ring_count() for each reference.
  const RingPower* rings(const Step::Ref<const float>& block) const { return rings_.in(block); }

  std::int64_t first;
  std::int64_t count;
  std::vector<Status> statuses;
  std::vector<RingPower> ring_powers;  ///< the host's copy of rings()

 private:
  void fill(Context& context, const Piece& images, std::int64_t at, const Preprocessor& preprocessor);

  SpectrumTable geometry_;
  Arrays arrays_;
  Arrays::Array<SpectrumNode> nodes_;
  Arrays::Array<RingPower> rings_;
  Arrays::Array<Levels> levels_;
};

}  // namespace imgcache::detail
