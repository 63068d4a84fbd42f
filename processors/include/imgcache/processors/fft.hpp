#pragma once

#include <imgcache/image/context.hpp>

// InvalidArgument is thrown for an image of the wrong domain. Threads may call these at once, each with its
// own context.

namespace imgcache {

/// The half spectrum of a real image, not scaled.
Image fft(Context& context, const Image& image);
Stack fft(Context& context, const Stack& images);

/// Undoes fft().
Image ifft(Context& context, const Image& spectrum);
Stack ifft(Context& context, const Stack& spectra);

}  // namespace imgcache
