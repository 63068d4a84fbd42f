// Arithmetic, for which Python names the operation by its sign, and the other changes in place.

#include <imgcache/image/arithmetic.hpp>
#include <imgcache/processors/clip.hpp>

#include "binding.hpp"

namespace imgcache::python {
namespace {

template <class A, class B>
Stack calculate_by_sign(Context& context, const A& a, const std::string& sign, const B& b) {
  if (sign == "+") return plus(context, a, b);
  if (sign == "-") return minus(context, a, b);
  return sign == "*" ? times(context, a, b) : divided_by(context, a, b);
}

template <class Target, class Other>
void change_by_sign(Context& context, Target& target, const std::string& sign, const Other& other) {
  if (sign == "+") return add(context, target, other);
  if (sign == "-") return subtract(context, target, other);
  if (sign == "/") return divide(context, target, other);
  if constexpr (std::is_same_v<Other, float>) {
    sign == "*" ? scale(context, target, other) : fill(context, target, other);
  } else {
    multiply(context, target, other);
  }
}

}  // namespace

void bind_arithmetic(nb::module_& module) {
  module.def("calculate", calculate_by_sign<Stack, Stack>, Released());
  module.def("calculate", calculate_by_sign<Stack, float>, Released());
  module.def("calculate", calculate_by_sign<float, Stack>, Released());
  module.def("change", change_by_sign<Image, Image>, Released());
  module.def("change", change_by_sign<Stack, Stack>, Released());
  module.def("change", change_by_sign<Image, float>, Released());
  module.def("change", change_by_sign<Stack, float>, Released());
  module.def("insert_clip",
             [](Context& context, std::variant<Image, Stack> target, const Stack& patches, Axes at) {
               const WithoutGil released;
               const Offset corner{at[0], at[1], at[2]};
               if (auto* image = std::get_if<Image>(&target))
                 return insert_clip(context, *image, patches[0], corner);
               insert_clip(context, std::get<Stack>(target), patches, corner);
             });
}

}  // namespace imgcache::python
