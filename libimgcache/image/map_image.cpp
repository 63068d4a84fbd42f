#include "image/map_image.hpp"

#include "image/image_state.hpp"

namespace imgcache::detail {

Image map_image(Context& context, const Image& image, const Image& partner,
                const std::function<void(Step&, const Batch&, const Step::Ref<float>&)>& body) {
  ImageState& source = *Internals::state(image);
  Piece result;
  in_batches(context, 1, 1, [&](std::int64_t /*first*/, std::int64_t /*count*/) {
    const Batch batch{0, fitting(source.piece()), fitting(Internals::state(partner)->piece())};
    result = new_piece(state_of(context).store, source.shape, Domain::real, 1);
    Step step(context);
    body(step, batch, step.overwrite(result));
  });
  return make_image(std::move(result), false, source.share_header(basic_header));
}

}  // namespace imgcache::detail
