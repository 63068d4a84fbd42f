#include "io/hdf5/attributes.hpp"

#include <algorithm>
#include <span>

#include "core/number_type.hpp"
#include "io/file/limits.hpp"

namespace imgcache::detail {
namespace {

constexpr int transform_size = 12;

/// Twelve floats named "00" to "23".
Hdf5Id transform_type() {
  Hdf5Id type(H5Tcreate(H5T_COMPOUND, sizeof(Transform::matrix)));
  for (int i = 0; i < transform_size; ++i) {
    const std::array name = {static_cast<char>('0' + i / 4), static_cast<char>('0' + i % 4), '\0'};
    checked(H5Tinsert(type, name.data(), i * sizeof(float), H5T_NATIVE_FLOAT));
  }
  return type;
}

Hdf5Id string_type(std::size_t length, hid_t like) {
  Hdf5Id type(H5Tcopy(like));
  checked(H5Tset_size(type, length + 1));
  checked(H5Tset_strpad(type, H5T_STR_NULLTERM));
  return type;
}

class AttributeReader {
 public:
  explicit AttributeReader(Hdf5Id attribute)
      : attribute_(std::move(attribute)),
        type_(H5Aget_type(attribute_)),
        space_(H5Aget_space(attribute_)),
        count_(checked(H5Sget_simple_extent_npoints(space_))) {}

  std::optional<Attribute> value() const {
    if (count_ > limits::header_bytes / std::max<std::size_t>(H5Tget_size(type_), 1))
      throw Error("has an attribute beyond the limit on a header's size");
    switch (H5Tget_class(type_)) {
      case H5T_INTEGER:
        return integers();
      case H5T_FLOAT:
        return reals();
      case H5T_STRING:
        return one_or_many(H5Tis_variable_str(type_) > 0 ? variable_strings() : fixed_strings());
      case H5T_ENUM:  // h5py's bool
        if (count_ != 1 || H5Tget_size(type_) != 1 || H5Tget_nmembers(type_) != 2) return std::nullopt;
        return read<char>(type_)[0] != 0;
      case H5T_COMPOUND:
        if (count_ != 1 || H5Tget_nmembers(type_) != transform_size || H5Tget_member_index(type_, "23") < 0) {
          return std::nullopt;
        }
        return read<Transform>(transform_type())[0];
      default:
        return std::nullopt;
    }
  }

 private:
  template <class T>
  std::vector<T> read(hid_t memory_type, std::size_t per_element = 1) const {
    std::vector<T> values(count_ * per_element);
    if (count_ > 0) checked(H5Aread(attribute_, memory_type, values.data()));
    return values;
  }

  template <class T>
  Attribute one_or_many(std::vector<T> values) const {
    if (count_ == 1 && H5Sget_simple_extent_ndims(space_) < 2) return std::move(values[0]);
    return values;
  }

  Attribute integers() const {
    auto values = read<std::int64_t>(H5T_NATIVE_INT64);
    if (count_ == 1 && H5Tget_size(type_) == 1 && (values[0] == 'T' || values[0] == 'F'))
      return values[0] == 'T';
    return one_or_many(std::move(values));
  }

  Attribute reals() const {
    auto values = read<double>(H5T_NATIVE_DOUBLE);
    if (H5Tget_size(type_) == sizeof(float)) {
      for (double& value : values) value = widen(static_cast<float>(value));
    }
    return one_or_many(std::move(values));
  }

  std::vector<std::string> variable_strings() const {
    std::vector<std::string> strings;
    for (char* text : read<char*>(type_)) {
      strings.emplace_back(text != nullptr ? text : "");
      H5free_memory(text);
    }
    return strings;
  }

  std::vector<std::string> fixed_strings() const {
    const std::size_t length = H5Tget_size(type_);
    const auto text = read<char>(string_type(length, type_), length + 1);
    std::vector<std::string> strings;
    for (std::size_t i = 0; i < count_; ++i) strings.emplace_back(&text[i * (length + 1)]);
    return strings;
  }

  Hdf5Id attribute_;
  Hdf5Id type_;
  Hdf5Id space_;
  std::size_t count_;
};

bool fit_32_bits(std::span<const std::int64_t> values) {
  return std::ranges::all_of(values, [](std::int64_t value) { return std::in_range<std::int32_t>(value); });
}

class AttributeWriter {
 public:
  AttributeWriter(hid_t object, const std::string& name) : object_(object), name_(name) {}

  void operator()(bool value) const { write(H5T_NATIVE_INT8, {1}, value ? "T" : "F"); }
  void operator()(const Ctf& /*ctf*/) const {
    throw Error("a header may hold a CTF only under the key 'ctf'");
  }

  void operator()(const Transform& value) const { write(transform_type(), {1}, value.matrix.data()); }
  void operator()(std::int64_t value) const { write_all(std::span<const std::int64_t>(&value, 1), {1}); }
  void operator()(double value) const { write_all(std::span<const double>(&value, 1), {1}); }
  void operator()(const std::string& value) const { write_all(std::span(&value, 1), {}); }

  /// A second axis tells a list of one from a single value. EMAN2 looks only at the number of elements.
  template <class T>
  void operator()(const std::vector<T>& values) const {
    write_all(std::span(values), values.size() == 1 ? Lengths{1, 1} : Lengths{values.size()});
  }

 private:
  using Lengths = std::vector<hsize_t>;

  void write(hid_t type, const Lengths& lengths, const void* values) const {
    const Hdf5Id attribute(
        H5Acreate2(object_, name_.c_str(), type, make_space(lengths), H5P_DEFAULT, H5P_DEFAULT));
    if (lengths.empty() || lengths[0] > 0) checked(H5Awrite(attribute, type, values));
  }

  void write_all(std::span<const std::int64_t> values, const Lengths& lengths) const {
    if (!fit_32_bits(values)) return write(H5T_NATIVE_INT64, lengths, values.data());
    write(H5T_NATIVE_INT32, lengths, std::vector<std::int32_t>(values.begin(), values.end()).data());
  }

  void write_all(std::span<const double> values, const Lengths& lengths) const {
    write(H5T_NATIVE_FLOAT, lengths, std::vector<float>(values.begin(), values.end()).data());
  }

  void write_all(std::span<const std::string> values, const Lengths& lengths) const {
    std::size_t longest = 0;
    for (const std::string& value : values) longest = std::max(longest, value.size());
    std::string text(values.size() * (longest + 1), '\0');
    for (std::size_t i = 0; i < values.size(); ++i) values[i].copy(&text[i * (longest + 1)], longest);
    write(string_type(longest, H5T_C_S1), lengths, text.data());
  }

  hid_t object_;
  const std::string& name_;
};

herr_t collect_name(hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* names) noexcept {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

std::vector<std::string> attribute_names(hid_t object) {
  // A search decodes every attribute, and fails cleanly where HDF5 1.10 would crash in making a list of them.
  checked(H5Aexists(object, "\x01"));
  std::vector<std::string> names;
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name, &names));
  return names;
}

std::optional<Attribute> read_attribute(hid_t object, const std::string& name) {
  if (checked(H5Aexists(object, name.c_str())) == 0) return std::nullopt;
  return AttributeReader(Hdf5Id(H5Aopen(object, name.c_str(), H5P_DEFAULT))).value();
}

std::optional<double> read_number(hid_t object, const std::string& name) {
  const auto value = read_attribute(object, name);
  if (!value) return std::nullopt;
  if (const auto* real = std::get_if<double>(&*value)) return *real;
  if (const auto* whole = std::get_if<std::int64_t>(&*value)) return static_cast<double>(*whole);
  return std::nullopt;
}

std::vector<std::string> read_texts(hid_t object, const std::string& name) {
  const Attribute value = read_attribute(object, name).value_or(false);
  if (const auto* text = std::get_if<std::string>(&value)) return {*text};
  const auto* texts = std::get_if<std::vector<std::string>>(&value);
  return texts != nullptr ? *texts : std::vector<std::string>();
}

std::string read_text(hid_t object, const std::string& name) {
  std::string text;
  for (const std::string& part : read_texts(object, name)) text += part;
  return text;
}

void write_dimension_labels(hid_t dataset, std::string_view letters) {
  std::vector<std::array<char, 2>> texts(letters.size());
  std::vector<const char*> labels;
  for (std::size_t axis = 0; axis < letters.size(); ++axis)
    labels.push_back(&(texts[axis][0] = letters[axis]));
  const Hdf5Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, H5T_VARIABLE));
  const Hdf5Id attribute(
      H5Acreate2(dataset, dimension_labels, type, make_space({labels.size()}), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, labels.data()));
}

bool eman_can_read(const Attribute& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return fit_32_bits({whole, 1});
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&value))
    return !list->empty() && fit_32_bits(*list);
  if (const auto* list = std::get_if<std::vector<double>>(&value)) return !list->empty();
  return !std::holds_alternative<std::vector<std::string>>(value);
}

void write_attribute(hid_t object, const std::string& name, const Attribute& value) {
  std::visit(AttributeWriter(object, name), value);
}

}  // namespace imgcache::detail
