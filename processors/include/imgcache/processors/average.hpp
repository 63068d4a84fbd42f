#pragma once

#include <cstdint>
#include <imgcache/processors/align.hpp>
#include <memory>
#include <span>

// InvalidArgument is thrown for particles of another box, or a class that does not exist. An Averager is for
// its context's thread.

namespace imgcache {

/// Sums aligned particles by reference, batch by batch. The sums are exact, so the order does not matter.
/// It uses the context, which must outlive it.
class Averager {
 public:
  /// `particles` is the whole input, which gives the box and the pixel size.
  Averager(Context& context, const Stack& particles, std::int64_t classes,
           const Preprocessing& preprocessing = {});
  Averager(Averager&&) noexcept;
  Averager& operator=(Averager&&) noexcept;
  ~Averager();

  /// With an alignment for each particle. Those whose status is not ok are left out.
  void add(const Stack& batch, std::span<const Alignment> alignments);

  /// An image for each class: the mean of its particles, each normalised and moved by its pose, and
  /// Wiener-corrected where they have a CTF. "ptcl_repr" in its header counts them; an empty class is zeros.
  Stack averages() const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache
