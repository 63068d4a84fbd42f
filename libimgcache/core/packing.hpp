#pragma once

#include <cstdint>
#include <cstring>
#include <imgcache/core/error.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Plain values as bytes, in the host's order, for other processes of a job and for checkpoints.

namespace imgcache::detail {

template <class T>
concept Packable = std::is_trivially_copyable_v<T> && !std::ranges::range<T>;

class Packer {
 public:
  template <Packable T>
  void put(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  /// A count, and then the items.
  template <std::ranges::contiguous_range Items>
  void put(const Items& items) {
    put(std::int64_t{std::ssize(items)});
    if constexpr (Packable<std::ranges::range_value_t<Items>>) {
      bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
    } else {
      for (const auto& item : items) put(item);
    }
  }

  std::string bytes;
};

/// Reads what a Packer wrote, in the same order. Throws InvalidArgument where the bytes end too soon.
class Unpacker {
 public:
  /// The bytes must outlive it.
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  template <class T>
  T take() {
    T value{};
    if constexpr (Packable<T>) {
      copy_to(&value, 1);
    } else {
      const auto count = take<std::uint64_t>();
      require(count);
      value.resize(count);
      if constexpr (Packable<typename T::value_type>) {
        copy_to(value.data(), count);
      } else {
        for (auto& item : value) item = take<typename T::value_type>();
      }
    }
    return value;
  }

 private:
  void require(std::uint64_t bytes) const {
    if (bytes > rest_.size()) throw InvalidArgument("a record ends too soon");
  }

  template <class T>
  void copy_to(T* items, std::size_t count) {
    require(count * sizeof(T));
    if (count > 0) std::memcpy(static_cast<void*>(items), rest_.data(), count * sizeof(T));
    rest_.remove_prefix(count * sizeof(T));
  }

  std::string_view rest_;
};

}  // namespace imgcache::detail
