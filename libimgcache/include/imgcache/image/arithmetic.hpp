#pragma once

#include <imgcache/image/context.hpp>
#include <imgcache/image/image.hpp>

// These change `image` in place, and run where it is: on the device if it has a copy there, else on the
// host. Two images must agree in shape and domain, or InvalidArgument is thrown. Fourier images are complex
// numbers. Threads may call them at once, each with its own context.

namespace imgcache {

void fill(Context& context, Image& image, float value);
void add(Context& context, Image& image, float value);
void add(Context& context, Image& image, const Image& other);
void subtract(Context& context, Image& image, float value);
void subtract(Context& context, Image& image, const Image& other);
void scale(Context& context, Image& image, float factor);
void multiply(Context& context, Image& image, const Image& other);

struct Statistics {
  double minimum = 0;
  double maximum = 0;
  double mean = 0;
  double sigma = 0;  ///< the root of the mean squared deviation
};

/// Of a real image; all four are NaN if a pixel is not finite.
Statistics statistics(Context& context, const Image& image);

}  // namespace imgcache
