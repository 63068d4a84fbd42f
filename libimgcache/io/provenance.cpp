#include "io/provenance.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>

#include "io/format_list.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/input.hpp"

namespace imgcache::detail {
namespace {

constexpr const char* command_attribute = "imgcache.command";
constexpr const char* inputs_attribute = "imgcache.inputs";
constexpr const char* fingerprint_attribute = "imgcache.fingerprint";
/// With its name and type, an attribute must fit in the 64 KiB of one of HDF5's header messages.
constexpr std::size_t largest_attribute = 60_KiB;
constexpr std::size_t bytes_for_each_text = 16;

bool holds_pointers(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) return holds_pointers(Hdf5Id(H5Tget_super(type)));
  for (int member = 0; kind == H5T_COMPOUND && member < H5Tget_nmembers(type); ++member) {
    if (holds_pointers(Hdf5Id(H5Tget_member_type(type, member)))) return true;
  }
  return kind == H5T_VLEN || kind == H5T_REFERENCE || (kind == H5T_STRING && H5Tis_variable_str(type) > 0);
}

std::string encoded(hid_t type) {
  std::size_t size = 0;
  checked(H5Tencode(type, nullptr, &size));
  std::string bytes(size, '\0');
  checked(H5Tencode(type, bytes.data(), &size));
  return bytes;
}

std::optional<StoredAttribute> stored_attribute(hid_t object, const std::string& name) {
  const Hdf5Id attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Hdf5Id type(H5Aget_type(attribute));
  const Hdf5Id space(H5Aget_space(attribute));
  const std::vector<hsize_t> lengths = lengths_of(space);
  const auto count = static_cast<std::size_t>(checked(H5Sget_simple_extent_npoints(space)));
  const bool is_text = H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) > 0;
  StoredAttribute stored{name, encoded(type), {lengths.begin(), lengths.end()}};
  const std::size_t each = is_text ? bytes_for_each_text : H5Tget_size(type);
  if (count == 0 || count > largest_attribute || (!is_text && holds_pointers(type)) ||
      count * each + name.size() + stored.type.size() > largest_attribute)
    return std::nullopt;
  if (is_text) {
    stored.texts = read_texts(object, name);
  } else {
    stored.bytes.resize(count * each);
    checked(H5Aread(attribute, type, stored.bytes.data()));
  }
  return stored;
}

void write_stored(hid_t object, hid_t type, const StoredAttribute& stored) {
  std::vector<const char*> texts;
  for (const std::string& text : stored.texts) texts.push_back(text.c_str());
  const Hdf5Id attribute(H5Acreate2(object, stored.name.c_str(), type,
                                    make_space({stored.lengths.begin(), stored.lengths.end()}), H5P_DEFAULT,
                                    H5P_DEFAULT));
  if (!texts.empty()) checked(H5Awrite(attribute, type, texts.data()));
  if (!stored.bytes.empty()) checked(H5Awrite(attribute, type, stored.bytes.data()));
}

/// Those beyond what an attribute can hold join the last, a line each.
std::vector<std::string> fitted(std::vector<std::string> texts) {
  constexpr std::size_t most = largest_attribute / bytes_for_each_text;
  for (std::size_t i = most; i < texts.size(); ++i) texts[most - 1] += '\n' + texts[i];
  texts.resize(std::min(texts.size(), most));
  return texts;
}

}  // namespace

Provenance read_provenance(const std::string& path) {
  try {
    const FileName name = split_file_name(path);
    const Hdf5Input input(std::make_unique<InputFile>(name.file));
    return with_hdf5(name.file, [&] {
      return provenance_of(open_object(input.id(), name.dataset.empty() ? default_dataset : name.dataset));
    });
  } catch (const FileError&) {
    return {};
  }
}

Provenance provenance_of(hid_t dataset) {
  return {read_text(dataset, command_attribute), read_texts(dataset, inputs_attribute),
          read_text(dataset, fingerprint_attribute)};
}

std::vector<StoredAttribute> stored_attributes(hid_t object) {
  std::vector<std::string> names = attribute_names(object);
  std::ranges::sort(names);
  std::vector<StoredAttribute> attributes;
  for (const std::string& name : names) {
    if (auto attribute = stored_attribute(object, name)) attributes.push_back(std::move(*attribute));
  }
  return attributes;
}

void write_provenance(hid_t dataset, const Provenance& provenance) {
  const Hdf5Id text(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(text, H5T_VARIABLE));
  checked(H5Tset_cset(text, H5T_CSET_UTF8));
  write_stored(dataset, text, {.name = "imgcache.version", .texts = {IMGCACHE_VERSION}});
  write_stored(dataset, text, {.name = command_attribute, .texts = {provenance.command}});
  const std::vector<std::string> inputs = fitted(provenance.inputs);
  write_stored(dataset, text, {.name = inputs_attribute, .lengths = {inputs.size()}, .texts = inputs});
  if (!provenance.fingerprint.empty())
    write_stored(dataset, text, {.name = fingerprint_attribute, .texts = {provenance.fingerprint}});
  for (const StoredAttribute& attribute : provenance.kept) {
    if (checked(H5Aexists(dataset, attribute.name.c_str())) == 0)
      write_stored(dataset, Hdf5Id(H5Tdecode(attribute.type.data())), attribute);
  }
}

}  // namespace imgcache::detail
