#pragma once

#include <functional>
#include <imgcache/image/select.hpp>
#include <tuple>

#include "binding.hpp"

// How operations.cpp declares a processor that maps a stack to a stack. Each parameter describes itself to
// imgcache/_operations.py, which makes the function, and reads its value from that function's keywords.

namespace imgcache::python {

/// A number for all images, or one for each.
struct PerImage {
  std::vector<double> values;

  double operator[](std::int64_t position) const { return values[values.size() == 1 ? 0 : position]; }
};

/// Python's annotation for a parameter of this type. _operations.py converts the values of some by it.
template <class T>
inline constexpr const char* annotation = nullptr;
template <>
inline constexpr const char* annotation<bool> = "bool";
template <>
inline constexpr const char* annotation<std::int64_t> = "int";
template <>
inline constexpr const char* annotation<double> = "float";
template <>
inline constexpr const char* annotation<std::vector<float>> = "Numbers";
template <>
inline constexpr const char* annotation<PerImage> = "PerImage";
template <>
inline constexpr const char* annotation<Stack> = "Images";
template <>
inline constexpr const char* annotation<Shape> = "Shape";
template <>
inline constexpr const char* annotation<Offset> = "Corner";

template <class T>
struct Annotated {
  static_assert(annotation<T> != nullptr, "give this type an annotation");
  static std::string text() { return annotation<T>; }
};
template <class T>
struct Annotated<std::optional<T>> {
  static std::string text() { return Annotated<T>::text() + " | None"; }
};

template <class T>
T value_of(const nb::kwargs& keywords, const char* name) {
  if constexpr (std::is_same_v<T, Stack>) {
    return nb::cast<Stack>(keywords[name]);
  } else if constexpr (std::is_same_v<T, Shape> || std::is_same_v<T, Offset>) {
    const auto [x, y, z] = value_of<Axes>(keywords, name);
    return {x, y, z};
  } else if constexpr (std::is_same_v<T, PerImage>) {
    return {value_of<std::vector<double>>(keywords, name)};
  } else if constexpr (requires(T maybe) { maybe.has_value(); }) {
    return keywords[name].is_none() ? T() : T(value_of<typename T::value_type>(keywords, name));
  } else {
    T value{};
    read(keywords, name, value);
    return value;
  }
}

/// A parameter that may be given by position. One without a default is required.
template <class T>
struct Argument {
  using Type = std::conditional_t<std::is_trivially_copyable_v<T>, T, const T&>;

  const char* name;
  std::optional<std::variant<std::monostate, double>> default_value{};

  void describe(nb::list& parameters) const {
    const std::string type = Annotated<T>::text();
    parameters.append(default_value ? nb::make_tuple(name, type, true, *default_value)
                                    : nb::make_tuple(name, type, true));
  }
  T read(const nb::kwargs& keywords) const { return value_of<T>(keywords, name); }
};

/// As a default, Python's None.
inline constexpr std::monostate none{};

/// A required word, which stands for the enumerator at its position.
template <class Enum>
struct Choice {
  using Type = Enum;

  const char* name;
  std::vector<std::string> words;

  void describe(nb::list& parameters) const {
    std::string list;
    for (const std::string& word : words) list += (list.empty() ? "\"" : ", \"") + word + '"';
    parameters.append(nb::make_tuple(name, "Literal[" + list + "]", true));
  }
  Enum read(const nb::kwargs& keywords) const {
    Enum chosen{};
    read_choice(keywords, name, words, chosen);
    return chosen;
  }
};

/// One field of a struct of options as a keyword, with the field's own default.
template <class Options>
struct Keyword {
  template <class T>
  Keyword(const char* name, T Options::*field)
      : describe([=] { return nb::make_tuple(name, Annotated<T>::text(), false, Options().*field); }),
        read([=](const nb::kwargs& keywords, Options& options) {
          options.*field = value_of<T>(keywords, name);
        }) {}

  std::function<nb::tuple()> describe;
  std::function<void(const nb::kwargs&, Options&)> read;
};

template <class Options>
struct Keywords {
  using Type = const Options&;

  Keywords(std::initializer_list<Keyword<Options>> list) : fields(list) {}

  void describe(nb::list& parameters) const {
    for (const Keyword<Options>& field : fields) parameters.append(field.describe());
  }
  Options read(const nb::kwargs& keywords) const {
    Options options;
    for (const Keyword<Options>& field : fields) field.read(keywords, options);
    return options;
  }

  std::vector<Keyword<Options>> fields;
};

/// The part of a call's images that one batch has.
struct BatchRange {
  std::int64_t first;
  std::int64_t count;
};

// What a batch gets of a value: all of it, unless there is one for each image, which _operations.py checks.

template <class T>
const T& part_for(const T& value, BatchRange /*batch*/) {
  return value;
}
inline Stack part_for(const Stack& others, BatchRange batch) {
  return others.size() == 1 ? others : others.slice(batch.first, batch.first + batch.count);
}
inline std::optional<Stack> part_for(const std::optional<Stack>& others, BatchRange batch) {
  return others ? std::optional(part_for(*others, batch)) : std::nullopt;
}
inline PerImage part_for(const PerImage& numbers, BatchRange batch) {
  if (numbers.values.size() == 1) return numbers;
  return {{numbers.values.begin() + batch.first, numbers.values.begin() + batch.first + batch.count}};
}

/// Calls `process` for each batch without the GIL, and tells `progress`.
inline Stack map_with_progress(Context& context, const Stack& images, nb::handle progress,
                               const std::function<Stack(const Stack&, BatchRange)>& process) {
  const WithoutGil released;
  const auto reporting = [&](const Stack& batch, std::int64_t position) {
    Stack results = process(batch, {position, batch.size()});
    released.report(progress, position + batch.size(), images.size());
    return results;
  };
  return images.size() <= 1 ? reporting(images, 0) : map_batches(context, images, reporting);
}

/// Adds to the module's list of operations.
class Operations {
 public:
  explicit Operations(nb::module_& module) { module.attr("operations") = declared_; }

  /// `processor` takes the context, the images, and a value for each of `parameters`.
  template <class... Parameters>
  void add(const char* name,
           std::type_identity_t<Stack (*)(Context&, const Stack&, typename Parameters::Type...)> processor,
           const char* docstring, const Parameters&... parameters) {
    const auto call = [=](Context& context, const Stack& images, nb::handle progress,
                          [[maybe_unused]] const nb::kwargs& keywords) {
      const std::tuple<decltype(parameters.read(keywords))...> values{parameters.read(keywords)...};
      return map_with_progress(context, images, progress, [&](const Stack& batch, BatchRange range) {
        return std::apply(
            [&](const auto&... each) { return processor(context, batch, part_for(each, range)...); }, values);
      });
    };
    nb::list described;
    (parameters.describe(described), ...);
    declared_.append(nb::make_tuple(name, docstring, described, nb::cpp_function(call)));
  }

 private:
  nb::list declared_;
};

}  // namespace imgcache::python
