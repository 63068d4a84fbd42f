#pragma once

#include <imgcache/image/context.hpp>

// InvalidArgument is thrown for volumes, and for an image whose header lacks a CTF or a pixel size. Threads
// may call these at once, each with its own context.

namespace imgcache {

enum class CtfOperation {
  flip,      ///< multiplies by the CTF's sign
  multiply,  ///< by the CTF itself
};

/// Applies each header's CTF, and notes that in the result's Ctf::correction. What the header says was done
/// is not done twice: flipped phases stay, and are multiplied by the CTF's magnitude. Multiplying a
/// `corrected` image, such as a projection, makes it a raw one. A Fourier image gives a Fourier image.
Image apply_ctf(Context& context, const Image& image, CtfOperation operation);
Stack apply_ctf(Context& context, const Stack& images, CtfOperation operation);

}  // namespace imgcache
