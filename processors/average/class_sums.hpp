#pragma once

#include <imgcache/core/communicator.hpp>
#include <imgcache/processors/align.hpp>
#include <span>
#include <vector>

#include "common/arrays.hpp"
#include "particles/preprocessor.hpp"

namespace imgcache::detail {

/// Sums of aligned particles, and of their squared CTFs, in 64-bit fixed point, so that no order changes
/// them. They have the first particle's pixel size.
class ClassSums {
 public:
  /// Each class has `parts` sums, such as two half sets. Sum number class * parts + part is one of them.
  ClassSums(Context& context, const Preprocessor& preprocessor, std::int64_t classes, int parts = 1);

  /// Each alignment's reference is the number of a sum.
  void add(const Stack& particles, std::span<const ParticleTerms> terms,
           std::span<const Alignment> alignments);

  /// Every rank's sums then hold the particles of all.
  void combine(Communicator& ranks);

  /// For each class, of one of its parts or of all.
  Stack averages(std::optional<int> part = std::nullopt) const;
  std::vector<std::int64_t> counts(std::optional<int> part = std::nullopt) const;

 private:
  /// A particle's position in its batch, and the sum that it joins.
  struct Joining {
    std::int64_t sum;
    int image;

    auto operator<=>(const Joining&) const = default;
  };

  Arrays prepare(const Piece& images, std::span<const ParticleTerms> terms) const;
  /// `classes` starts at the class of the first that joins, and holds the sums of all.
  void add_to(const Piece& classes, const Arrays& prepared, std::span<const ParticleTerms> terms,
              std::span<const Alignment> alignments, std::span<const Joining> joinings) const;
  bool weighted() const { return preprocessor_.ctf_mode == CtfMode::weight; }

  Context& context_;
  Preprocessor preprocessor_;
  int parts_;
  std::int64_t sum_size_;  ///< of its pixels, its count, and any weights, in that order
  Stack sums_;             ///< an "image" for each class, so that they are cut to fit a budget that shrinks
  std::vector<std::int64_t> counts_;
};

}  // namespace imgcache::detail
