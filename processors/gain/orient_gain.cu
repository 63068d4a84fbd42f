#include <imgcache/core/error.hpp>

#include "device/launch.cuh"
#include "gain/gain_view.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"

namespace imgcache {
namespace detail {
namespace {

struct CopyGain {
  GainView gain;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = gain(site.x, site.y); }
};

}  // namespace

void require_gain_use(std::string_view operation, const GainUse& use) {
  const auto require = [&](const char* what, int value, int most) {
    if (value >= 0 && value <= most) return;
    throw InvalidArgument(std::string(operation) + ": the gain's " + what + " must be from 0 to " +
                          std::to_string(most) + ", not " + std::to_string(value));
  };
  require("rotation", use.rotation, 3);
  require("flip", use.flip, 2);
}

}  // namespace detail

using namespace detail;

Image orient_gain(Context& context, const Image& gain, const GainUse& use) {
  require_real("orient_gain", gain, 1, 2);
  require_gain_use("orient_gain", use);
  const Shape shape = GainView(nullptr, gain.shape(), use).shape();
  return only_image(
      map_stack(context, gain, nullptr, {shape}, [&](Step& step, const Batch& batch, const auto& out) {
        const auto stored = step.read(batch.images);
        step.begin();
        for_each(step.executor(), shape, 1, CopyGain{GainView(stored.get(), gain.shape(), use), out.get()});
      }));
}

}  // namespace imgcache
