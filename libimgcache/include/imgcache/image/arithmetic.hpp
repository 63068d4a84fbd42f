#pragma once

#include <concepts>
#include <imgcache/image/context.hpp>
#include <imgcache/image/image.hpp>
#include <imgcache/image/stack.hpp>
#include <type_traits>
#include <variant>
#include <vector>

// Images must agree in shape and domain, and two stacks in size unless one has a single image, or
// InvalidArgument is thrown. Fourier images are complex numbers. Threads may call these at once, each with
// its own context.

namespace imgcache {

// These change `image` in place, and run where it is: on the device if it has a copy there, else on the host.

void fill(Context& context, Image& image, float value);
void add(Context& context, Image& image, float value);
void add(Context& context, Image& image, const Image& other);
void subtract(Context& context, Image& image, float value);
void subtract(Context& context, Image& image, const Image& other);
void scale(Context& context, Image& image, float factor);
void multiply(Context& context, Image& image, const Image& other);
void divide(Context& context, Image& image, float divisor);
void divide(Context& context, Image& image, const Image& other);

// These change a writable stack on the device, chunk by chunk. If one throws, the chunks before stay changed.

void fill(Context& context, Stack& images, float value);
void add(Context& context, Stack& images, float value);
void add(Context& context, Stack& images, const Stack& others);
void subtract(Context& context, Stack& images, float value);
void subtract(Context& context, Stack& images, const Stack& others);
void scale(Context& context, Stack& images, float factor);
void multiply(Context& context, Stack& images, const Stack& others);
void divide(Context& context, Stack& images, float divisor);
void divide(Context& context, Stack& images, const Stack& others);

/// A number, an Image or a Stack.
template <class T>
concept Term = std::is_arithmetic_v<T> || std::same_as<T, Image> || std::same_as<T, Stack>;

namespace detail {

enum class Arithmetic { assign, add, subtract, multiply, divide };
using NumberOrStack = std::variant<float, Stack>;

Stack calculate(Context& context, const NumberOrStack& a, Arithmetic operation, const NumberOrStack& b);

template <Term A, Term B>
auto calculate_terms(Context& context, const A& a, Arithmetic operation, const B& b) {
  static_assert(!std::is_arithmetic_v<A> || !std::is_arithmetic_v<B>, "one term must be an image or a stack");
  const auto held = []<class T>(const T& term) {
    return NumberOrStack(static_cast<std::conditional_t<std::is_arithmetic_v<T>, float, Stack>>(term));
  };
  Stack result = calculate(context, held(a), operation, held(b));
  if constexpr (std::same_as<A, Stack> || std::same_as<B, Stack>) {
    return result;
  } else {
    return only_image(result);
  }
}

}  // namespace detail

// These make a new Stack on the device if either term is one, and else a new Image. It has the headers of the
// term with more images, or of the first.

[[nodiscard]] auto plus(Context& context, const Term auto& a, const Term auto& b) {
  return detail::calculate_terms(context, a, detail::Arithmetic::add, b);
}
[[nodiscard]] auto minus(Context& context, const Term auto& a, const Term auto& b) {
  return detail::calculate_terms(context, a, detail::Arithmetic::subtract, b);
}
[[nodiscard]] auto times(Context& context, const Term auto& a, const Term auto& b) {
  return detail::calculate_terms(context, a, detail::Arithmetic::multiply, b);
}
[[nodiscard]] auto divided_by(Context& context, const Term auto& a, const Term auto& b) {
  return detail::calculate_terms(context, a, detail::Arithmetic::divide, b);
}

struct Statistics {
  double minimum = 0;
  double maximum = 0;
  double mean = 0;
  double sigma = 0;  ///< the root of the mean squared deviation
};

/// Of a real image, where it is. All four are NaN if a pixel is not finite.
Statistics statistics(Context& context, const Image& image);
/// Of each image, on the device.
std::vector<Statistics> statistics(Context& context, const Stack& images);

}  // namespace imgcache
