#include <imgcache/image/arithmetic.hpp>
#include <imgcache/image/select.hpp>
#include <optional>

#include "device/launch.cuh"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/pixel_kernel.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace detail {
namespace {

IMGCACHE_INLINE Complex operator/(Complex a, Complex b) {
  const double square = double{b.re} * b.re + double{b.im} * b.im;
  return {static_cast<float>((double{a.re} * b.re + double{a.im} * b.im) / square),
          static_cast<float>((double{a.im} * b.re - double{a.re} * b.im) / square)};
}

/// Of a pixel with another, or with a number.
struct Calculation {
  Arithmetic operation;
  float number = 0;
  bool swapped = false;  ///< the pixel is the second term

  template <class T>
  IMGCACHE_INLINE T of(T pixel, T other) const {
    const T a = swapped ? other : pixel;
    const T b = swapped ? pixel : other;
    if (operation == Arithmetic::add) return a + b;
    if (operation == Arithmetic::subtract) return a - b;
    if (operation == Arithmetic::multiply) return a * b;
    return operation == Arithmetic::divide ? a / b : b;
  }
};

/// The operation is known when it is compiled, so that the CPU's loops vectorise and the GPU's do not branch.
template <Arithmetic operation, bool swapped>
struct RealCalculation {
  float number;

  IMGCACHE_INLINE float operator()(float pixel, float other) const {
    return Calculation{operation, number, swapped}.of(pixel, other);
  }
  IMGCACHE_INLINE float operator()(float pixel) const { return (*this)(pixel, number); }
};

struct ComplexCalculation {
  Calculation calculation;
  PixelBatch batch;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto read = [&](const float* images, std::int64_t stride) {
      return reinterpret_cast<const Complex*>(images + site.image * stride)[site.within];
    };
    reinterpret_cast<Complex*>(batch.results)[site.flat] = calculation.of(
        read(batch.images, batch.image_stride),
        batch.others != nullptr ? read(batch.others, batch.other_stride) : Complex{calculation.number, 0});
  }
};

template <Arithmetic operation, bool swapped = false>
PixelKernel real_kernel(float number, bool has_others) {
  const RealCalculation<operation, swapped> functor{number};
  return has_others ? pixel_kernel<2>(functor) : pixel_kernel<1>(functor);
}

PixelKernel kernel_for(const Calculation& how, bool has_others) {
  const auto either = [&](auto* in_order, auto* swapped) {
    return (how.swapped ? swapped : in_order)(how.number, has_others);
  };
  switch (how.operation) {
    case Arithmetic::add:
      return real_kernel<Arithmetic::add>(how.number, has_others);
    case Arithmetic::multiply:
      return real_kernel<Arithmetic::multiply>(how.number, has_others);
    case Arithmetic::subtract:
      return either(&real_kernel<Arithmetic::subtract>, &real_kernel<Arithmetic::subtract, true>);
    case Arithmetic::divide:
      return either(&real_kernel<Arithmetic::divide>, &real_kernel<Arithmetic::divide, true>);
    default:
      return real_kernel<Arithmetic::assign>(how.number, has_others);
  }
}

/// Begins the step. `others` may be empty.
void run_calculation(Step& step, const Calculation& calculation, const Piece& images, const Piece& others,
                     const Step::Ref<float>& results) {
  const bool reads = calculation.operation != Arithmetic::assign;
  const auto first = reads ? step.read(images) : Step::Ref<const float>();
  const auto second = others.entry ? step.read(others) : Step::Ref<const float>();
  step.begin();
  const Shape shape = images.shape();
  const std::int64_t stride = stored_shape(shape, images.domain()).size();
  const PixelBatch batch{shape,
                         images.count,
                         results.get(),
                         reads ? first.get() : results.get(),
                         others.entry ? second.get() : nullptr,
                         stride,
                         others.count == 1 ? 0 : stride};
  if (images.domain() == Domain::real)
    return run_kernel(step.executor(), kernel_for(calculation, batch.others != nullptr), batch);
  for_each(step.executor(), {shape.nx / 2 + 1, shape.ny, shape.nz}, images.count,
           ComplexCalculation{calculation, batch});
}

void change_piece(Context& context, Place place, const Calculation& calculation, const Piece& target,
                  const Piece& others) {
  Step step(context, place);
  run_calculation(step, calculation, target, others,
                  calculation.operation == Arithmetic::assign ? step.overwrite(target) : step.modify(target));
}

void change(Context& context, Image& image, Arithmetic operation, const Image* other, float number = 0) {
  if (other != nullptr) require_alike("arithmetic", image, *other);
  const Piece target = Internals::state(image)->piece_for_writing();
  const Piece source = other != nullptr ? fitting(Internals::state(*other)->piece()) : Piece();
  const Place otherwise = other != nullptr ? preferred_place(*source.entry) : Place::cpu;
  change_piece(context, preferred_place(*target.entry, otherwise), {operation, number}, target, source);
}

void change(Context& context, Stack& images, Arithmetic operation, const Stack* others, float number = 0) {
  require_writable(images);
  std::optional<Stack> copy;  // of others that would change before they are read
  if (others != nullptr) {
    require_alike("arithmetic", images, *others);
    require_partners("arithmetic", images, *others);
    if (overlaps(images, *others)) others = &copy.emplace(concatenate(context, {*others}));
  }
  for_each_batch(context, images, others, images.size(), [&](const Batch& batch) {
    change_piece(context, Place::gpu, {operation, number},
                 piece_of(images, batch.position, batch.images.count), batch.partners);
  });
}

}  // namespace

Stack calculate(Context& context, const NumberOrStack& a, Arithmetic operation, const NumberOrStack& b) {
  const auto* first = std::get_if<Stack>(&a);
  const auto* second = std::get_if<Stack>(&b);
  const bool swapped = first == nullptr || (second != nullptr && first->size() == 1 && second->size() != 1);
  const Stack& images = std::get<Stack>(swapped ? b : a);
  const Stack* others = swapped ? first : second;
  if (others != nullptr) {
    require_alike("arithmetic", images, *others);
    require_partners("arithmetic", images, *others);
  }
  const Calculation calculation{operation, others != nullptr ? 0 : std::get<float>(swapped ? a : b), swapped};
  return map_stack(context, images, others, {images.shape(), images.domain(), Output::Keeps::header},
                   [&](Step& step, const Batch& batch, const auto& out) {
                     run_calculation(step, calculation, batch.images, batch.partners, out);
                   });
}

}  // namespace detail

using detail::Arithmetic;
using detail::change;

void fill(Context& context, Image& image, float value) {
  change(context, image, Arithmetic::assign, nullptr, value);
}
void add(Context& context, Image& image, float value) {
  change(context, image, Arithmetic::add, nullptr, value);
}
void subtract(Context& context, Image& image, float value) {
  change(context, image, Arithmetic::subtract, nullptr, value);
}
void scale(Context& context, Image& image, float factor) {
  change(context, image, Arithmetic::multiply, nullptr, factor);
}
void divide(Context& context, Image& image, float divisor) {
  change(context, image, Arithmetic::divide, nullptr, divisor);
}
void add(Context& context, Image& image, const Image& other) {
  change(context, image, Arithmetic::add, &other);
}
void subtract(Context& context, Image& image, const Image& other) {
  change(context, image, Arithmetic::subtract, &other);
}
void multiply(Context& context, Image& image, const Image& other) {
  change(context, image, Arithmetic::multiply, &other);
}
void divide(Context& context, Image& image, const Image& other) {
  change(context, image, Arithmetic::divide, &other);
}

void fill(Context& context, Stack& images, float value) {
  change(context, images, Arithmetic::assign, nullptr, value);
}
void add(Context& context, Stack& images, float value) {
  change(context, images, Arithmetic::add, nullptr, value);
}
void subtract(Context& context, Stack& images, float value) {
  change(context, images, Arithmetic::subtract, nullptr, value);
}
void scale(Context& context, Stack& images, float factor) {
  change(context, images, Arithmetic::multiply, nullptr, factor);
}
void divide(Context& context, Stack& images, float divisor) {
  change(context, images, Arithmetic::divide, nullptr, divisor);
}
void add(Context& context, Stack& images, const Stack& others) {
  change(context, images, Arithmetic::add, &others);
}
void subtract(Context& context, Stack& images, const Stack& others) {
  change(context, images, Arithmetic::subtract, &others);
}
void multiply(Context& context, Stack& images, const Stack& others) {
  change(context, images, Arithmetic::multiply, &others);
}
void divide(Context& context, Stack& images, const Stack& others) {
  change(context, images, Arithmetic::divide, &others);
}

}  // namespace imgcache
