#include "crew/parcel.hpp"

#include <utility>
#include <variant>

namespace imgcache::app {
namespace {

void put_header(detail::Packer& packer, const Header& header) {
  packer.put(header.size());
  for (const auto& [key, attribute] : header) {
    packer.put(key);
    packer.put(attribute.index());
    std::visit([&](const auto& value) { packer.put(value); }, attribute);
  }
}

template <std::size_t Index = 0>
Attribute take_attribute(detail::Unpacker& unpacker, std::size_t type) {
  if constexpr (Index + 1 < std::variant_size_v<Attribute>) {
    if (type != Index) return take_attribute<Index + 1>(unpacker, type);
  }
  return unpacker.take<std::variant_alternative_t<Index, Attribute>>();
}

Header take_header(detail::Unpacker& unpacker) {
  Header header;
  for (auto left = unpacker.take<std::size_t>(); left > 0; --left) {
    auto key = unpacker.take<std::string>();
    header.set(std::move(key), take_attribute(unpacker, unpacker.take<std::size_t>()));
  }
  return header;
}

}  // namespace

void put_parcel(detail::Packer& packer, const Parcel& parcel) {
  packer.put(parcel.position);
  packer.put(parcel.count);
  packer.put(parcel.rows.bytes);
  packer.put(parcel.images.has_value());
  if (!parcel.images) return;
  packer.put(parcel.images->shape());
  packer.put(parcel.images->to_vector());
  for (std::int64_t i = 0; i < parcel.images->size(); ++i) put_header(packer, parcel.images->header(i));
}

Parcel take_parcel(detail::Unpacker& unpacker, Cache& cache) {
  Parcel parcel;
  parcel.position = unpacker.take<std::int64_t>();
  parcel.count = unpacker.take<std::int64_t>();
  parcel.rows.bytes = unpacker.take<std::string>();
  if (!unpacker.take<bool>()) return parcel;
  const auto shape = unpacker.take<Shape>();
  Stack& images = parcel.images.emplace(cache, shape, unpacker.take<std::vector<float>>());
  for (std::int64_t i = 0; i < images.size(); ++i) images.set_header(i, take_header(unpacker));
  return parcel;
}

}  // namespace imgcache::app
