#include "ranks/batch_result.hpp"

#include <utility>
#include <variant>

namespace imgcache::jobs {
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

void put_batch_result(detail::Packer& packer, const BatchResult& result) {
  packer.put(result.position);
  packer.put(result.count);
  packer.put(result.rows.bytes);
  packer.put(result.images.has_value());
  if (!result.images) return;
  packer.put(result.images->shape());
  packer.put(result.images->to_vector());
  for (std::int64_t i = 0; i < result.images->size(); ++i) put_header(packer, result.images->header(i));
}

BatchResult take_batch_result(detail::Unpacker& unpacker, Cache& cache) {
  BatchResult result;
  result.position = unpacker.take<std::int64_t>();
  result.count = unpacker.take<std::int64_t>();
  result.rows.bytes = unpacker.take<std::string>();
  if (!unpacker.take<bool>()) return result;
  const auto shape = unpacker.take<Shape>();
  Stack& images = result.images.emplace(cache, shape, unpacker.take<std::vector<float>>());
  for (std::int64_t i = 0; i < images.size(); ++i) images.set_header(i, take_header(unpacker));
  return result;
}

}  // namespace imgcache::jobs
