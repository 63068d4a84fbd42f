#include "particles/centred_images.hpp"

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

struct Centre {
  Pixels from;
  const Int3* offsets;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Int3 offset = offsets[site.image];
    to[site.flat] = Rolled(from, {-offset.x, -offset.y})(site.image, site.x, site.y, 0);
  }
};

}  // namespace

CentredImages::CentredImages(Step& step, const Piece& images, std::span<const ParticleTerms> terms)
    : step_(step), operand_(step, images, false) {
  const auto is_centred = [](const ParticleTerms& own) { return own.offset.x == 0 && own.offset.y == 0; };
  if (std::all_of(terms.begin(), terms.end(), is_centred)) return;
  for (const ParticleTerms& own : terms) offsets_.push_back(own.offset);
  table_ = step.scratch<Int3>(images.count);
  copy_ = step.scratch<float>(images.size());
}

Pixels CentredImages::fetch() const {
  const Pixels from = stored();
  if (offsets_.empty()) return from;
  step_.upload(table_.get(), offsets_);
  for_each(step_.executor(), {from.shape.x, from.shape.y}, std::ssize(offsets_),
           Centre{from, table_.get(), copy_.get()});
  return {copy_.get(), from.shape};
}

}  // namespace imgcache::detail
