#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <string>

#include "core/checks.hpp"
#include "device/launch.cuh"
#include "image/image_state.hpp"
#include "image/step.hpp"

namespace imgcache {
namespace detail {
namespace {

enum class Operation { assign, add, subtract, multiply };

/// T is float or Complex. Without `others`, the second operand is `value`.
template <class T>
struct Combine {
  Operation operation;
  T* pixels;
  const T* others;
  T value;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const T other = others != nullptr ? others[site.flat] : value;
    T& pixel = pixels[site.flat];
    if (operation == Operation::assign) pixel = other;
    if (operation == Operation::add) pixel = pixel + other;
    if (operation == Operation::subtract) pixel = pixel - other;
    if (operation == Operation::multiply) pixel = pixel * other;
  }
};

void combine(Context& context, Operation operation, Image& image, const Image* other, float value) {
  if (other != nullptr && (other->shape() != image.shape() || other->domain() != image.domain())) {
    throw InvalidArgument("an image of " + describe(image.shape(), image.domain()) +
                          " cannot be combined with one of " + describe(other->shape(), other->domain()));
  }
  const Piece target = Internals::state(image)->piece_for_writing();
  const Piece source = other != nullptr ? fitting(Internals::state(*other)->piece()) : target;
  Step step(context, preferred_place(*target.entry, preferred_place(*source.entry)));
  const auto pixels = operation == Operation::assign ? step.overwrite(target) : step.modify(target);
  const auto operand = other != nullptr ? step.read(source) : Step::Ref<const float>();
  step.begin();

  const float* others = other != nullptr ? operand.get() : nullptr;
  const Shape shape = image.shape();
  if (image.domain() == Domain::real) {
    for_each(step.executor(), shape, 1, Combine<float>{operation, pixels.get(), others, value});
  } else {
    for_each(step.executor(), {shape.nx / 2 + 1, shape.ny, shape.nz}, 1,
             Combine<Complex>{operation,
                              reinterpret_cast<Complex*>(pixels.get()),
                              reinterpret_cast<const Complex*>(others),
                              {value, 0}});
  }
}

}  // namespace
}  // namespace detail

using detail::combine;
using detail::Operation;

void fill(Context& context, Image& image, float value) {
  combine(context, Operation::assign, image, nullptr, value);
}

void add(Context& context, Image& image, float value) {
  combine(context, Operation::add, image, nullptr, value);
}

void add(Context& context, Image& image, const Image& other) {
  combine(context, Operation::add, image, &other, 0);
}

void subtract(Context& context, Image& image, float value) {
  combine(context, Operation::subtract, image, nullptr, value);
}

void subtract(Context& context, Image& image, const Image& other) {
  combine(context, Operation::subtract, image, &other, 0);
}

void scale(Context& context, Image& image, float factor) {
  combine(context, Operation::multiply, image, nullptr, factor);
}

void multiply(Context& context, Image& image, const Image& other) {
  combine(context, Operation::multiply, image, &other, 0);
}

}  // namespace imgcache
