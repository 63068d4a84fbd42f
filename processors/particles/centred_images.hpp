#pragma once

#include <span>
#include <vector>

#include "common/operand.hpp"
#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// A step's particles, each moved round its box so that its known offset is undone. If none has an offset,
/// nothing is copied.
class CentredImages {
 public:
  CentredImages(Step& step, const Piece& images, std::span<const ParticleTerms> terms);

  /// Call once, after Step::begin().
  Pixels fetch() const;
  /// As they lie in their boxes.
  Pixels stored() const { return operand_.pixels(); }

 private:
  const Step& step_;
  Operand operand_;
  std::vector<Int3> offsets_;  ///< empty if all are zero
  Step::Ref<Int3> table_;
  Step::Ref<float> copy_;
};

}  // namespace imgcache::detail
