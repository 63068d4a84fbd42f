#pragma once

#include <cstdint>
#include <imgcache/core/alignment.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/processors/preprocessing.hpp>
#include <imgcache/processors/status.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// InvalidArgument is thrown for volumes, Fourier images, and options that do not fit the box. An Aligner is
// for its context's thread.

namespace imgcache {

enum class AlignMethod {
  exhaustive,  ///< every reference, mirror, angle and shift
  footprint,   ///< EMAN2's: the angle from rotational footprints, then the shift for both half turns
};

/// docs/alignment.md describes the search.
struct AlignOptions {
  AlignMethod method = AlignMethod::exhaustive;
  /// Bounds the particle's distance on each axis from the box centre, or from its header's
  /// "particle_offset". Default: an eighth of the box, or a quarter with footprints.
  std::optional<std::int64_t> max_shift{};
  bool mirror = true;  ///< searches mirror images too
  /// Searches in float32 on a finer grid, and refines every reference, not just the promising ones.
  bool exact = false;
  Preprocessing preprocessing{};
  Progress progress{};  ///< called several times a second, also while the references are prepared
};

/// Each 2D particle's best reference, and the pose that maps it there. References of another box or pixel
/// size are rescaled. Blank and non-finite ones are passed over; InvalidArgument is thrown if that leaves
/// none.
Alignment align(Context& context, const Image& particle, const Stack& references,
                const AlignOptions& options = {});
std::vector<Alignment> align(Context& context, const Stack& particles, const Stack& references,
                             const AlignOptions& options = {});

/// align() in parts: the references are prepared once, and a particle's result does not depend on its batch.
/// It uses the context, which must outlive it.
class Aligner {
 public:
  /// `particles` is the whole input. It gives the box, the pixel size and a sample of the noise.
  Aligner(Context& context, const Stack& particles, const Stack& references,
          const AlignOptions& options = {});
  Aligner(Aligner&&) noexcept;
  Aligner& operator=(Aligner&&) noexcept;
  ~Aligner();

  /// What was done about the references, a line each: which were passed over, and any rescaling. A batch
  /// with particles of another pixel size may add a line.
  const std::vector<std::string>& notes() const;

  /// The options' `progress` counts from the start of the batch.
  std::vector<Alignment> align(const Stack& batch);
  /// Each particle's `count` best references, best first. There are fewer if fewer are usable, and a particle
  /// that failed has one entry, with its status.
  std::vector<std::vector<Alignment>> top(const Stack& batch, std::int64_t count);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache
