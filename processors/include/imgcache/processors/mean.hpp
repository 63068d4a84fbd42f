#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <memory>

// InvalidArgument is thrown where there is no image, and for the variance of Fourier images. Threads may call
// the functions at once, each with its own context, and an Accumulator is for its context's thread.

namespace imgcache {

namespace detail {
struct AccumulatorState;
}  // namespace detail

// Each pixel over all images, summed in double precision. The header has their pixel size, if they have only
// one, and their number as "ptcl_repr".

Image sum(Context& context, const Stack& images);
Image mean(Context& context, const Stack& images);
/// The mean squared deviation from the mean.
Image variance(Context& context, const Stack& images);

/// The same for images that come batch by batch. It uses the context, which must outlive it.
class Accumulator {
 public:
  enum class Keeps { sums, sums_and_variance };

  explicit Accumulator(Context& context, Keeps keeps = Keeps::sums_and_variance);
  Accumulator(Accumulator&&) noexcept;
  Accumulator& operator=(Accumulator&&) noexcept;
  ~Accumulator();

  /// Throws InvalidArgument for another shape than that of the images before.
  void add(const Stack& images);
  std::int64_t count() const;

  Image sum() const;
  Image mean() const;
  Image variance() const;

 private:
  std::unique_ptr<detail::AccumulatorState> state_;
};

}  // namespace imgcache
