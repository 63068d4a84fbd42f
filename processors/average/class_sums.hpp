#pragma once

#include <imgcache/processors/align.hpp>
#include <span>
#include <vector>

#include "common/arrays.hpp"
#include "particles/treatment.hpp"

namespace imgcache::detail {

/// Sums of aligned particles, and of their squared CTFs, in 64-bit fixed point, so that no order changes
/// them.
class ClassSums {
 public:
  /// Each class has `parts` sums, such as two half sets. Sum number class * parts + part is one of them.
  ClassSums(Context& context, const Treatment& treatment, std::int64_t classes, int parts = 1);

  /// Each alignment's reference is the number of a sum. `ctfs` has one for each particle if the treatment
  /// uses them.
  void add(const Stack& particles, std::span<const CtfTerms> ctfs, std::span<const Alignment> alignments);

  /// For each class, of one of its parts or of all.
  Stack averages(std::optional<int> part = std::nullopt) const;
  std::vector<std::int64_t> counts(std::optional<int> part = std::nullopt) const;

 private:
  /// Consecutive sums, of whole classes.
  struct Block {
    std::int64_t first;
    std::int64_t count;
    Arrays arrays;
    Arrays::Array<std::int64_t> pixels;
    Arrays::Array<std::int64_t> weights;
    Arrays::Array<std::int64_t> members;
  };

  Arrays prepare(const Piece& images, std::span<const CtfTerms> ctfs) const;
  void add_to(const Block& block, const Arrays& prepared, std::span<const CtfTerms> ctfs,
              std::span<const Alignment> alignments, int first) const;
  Piece average(const Block& block, std::int64_t first, std::int64_t count, std::optional<int> part) const;
  bool weighted() const { return treatment_.ctf_mode == CtfMode::weight; }

  Context& context_;
  Treatment treatment_;
  int parts_;
  std::vector<Block> blocks_;
  std::vector<std::int64_t> counts_;
};

}  // namespace imgcache::detail
