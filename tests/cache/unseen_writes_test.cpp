// A write that nobody could see does not compile.

#include <algorithm>
#include <array>
#include <imgcache/imgcache.hpp>
#include <type_traits>
#include <utility>

namespace imgcache::test {
namespace {

using std::declval;
using Element = decltype(declval<Stack&>()[0]);
using Slice = decltype(declval<Stack&>().slice(0, 1));

// clang-format off
/// Each kind of write, and whether it compiles for a T.
template <class T>
constexpr std::array writes = {
    requires(Context& context) { fill(context, declval<T>(), 1.0F); },
    requires(Context& context) { add(context, declval<T>(), 1.0F); },
    requires(Context& context) { subtract(context, declval<T>(), 1.0F); },
    requires(Context& context) { scale(context, declval<T>(), 2.0F); },
    requires(Context& context, Image other) { multiply(context, declval<T>(), other); },
    requires(Context& context, Image other) { copy(context, other, declval<T>()); },
    requires(Image other) { declval<T>() = other; },
    requires { declval<T>().modify_cpu(); },
    requires { declval<T>().overwrite_cpu(); },
    requires { modify_cpu(declval<T>()); },
    requires { modify_gpu(declval<T>()); },
    requires { overwrite_cpu(declval<T>()); },
    requires { overwrite_gpu(declval<T>()); },
    requires { declval<T>().header() = Header(); },
    requires { declval<T>().header().set_pixel_size(2); },
    requires { declval<T>().header().erase("ctf"); }};

template <class T>
constexpr bool changes_header = std::is_assignable_v<T, Header> || requires { declval<T>().erase("ctf"); };
// clang-format on

static_assert(std::ranges::count(writes<Image&>, false) == 0);
static_assert(std::ranges::count(writes<Element>, true) == 0);

static_assert(changes_header<Header&>);
static_assert(!changes_header<decltype(declval<Stack&>().header(0))>);
static_assert(!changes_header<decltype(declval<Guard&>().headers()[0])>);
static_assert(!std::is_assignable_v<Slice, Stack> && std::is_assignable_v<Stack&, Stack>);

// A temporary is still read, and a slice shares its stack's pixels.
static_assert(requires(Stack stack) {
  stack[0].header().pixel_size();
  stack[0].read_cpu();
  read_gpu(stack[0]);
  modify_gpu(stack.slice(0, 1));
});

}  // namespace
}  // namespace imgcache::test
