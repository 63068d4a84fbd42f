#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/decoding.hpp"
#include "core/internals.hpp"
#include "io/format.hpp"

// Runs the host's decoders and the device's apart, for the tests and the fuzzers.

namespace imgcache::test {

/// A TIFF file whose pages are one strip each, with these tags.
inline std::string tiff_with_strips(const std::vector<std::string>& strips, std::map<int, std::size_t> tags) {
  constexpr int strip_offsets = 273;
  constexpr int strip_byte_counts = 279;
  constexpr int long_type = 4;
  std::string file("II*\0", 4);
  const auto put = [&](std::size_t value, int bytes) {
    for (int byte = 0; byte < bytes; ++byte) file += static_cast<char>(value >> 8 * byte);
  };
  for (const std::string& strip : strips) {
    tags[strip_offsets] = file.size() + 4;
    tags[strip_byte_counts] = strip.size();
    put(file.size() + 4 + strip.size(), 4);
    file += strip;
    put(tags.size(), 2);
    for (const auto& [tag, value] : tags) put(tag, 2), put(long_type, 2), put(1, 4), put(value, 4);
  }
  put(0, 4);
  return file;
}

inline std::vector<std::byte> room_for_images(const detail::Reader& reader) {
  return std::vector<std::byte>(reader.info().count * reader.info().shape.size() * size_of(reader.type()));
}

/// Nothing if the file is damaged.
inline std::optional<std::vector<std::byte>> decoded_by_host(const detail::Reader& reader) {
  std::vector<std::byte> pixels = room_for_images(reader);
  try {
    reader.read(0, reader.info().count, {pixels.data(), reader.type()});
  } catch (const FileError&) {
    return std::nullopt;
  }
  return pixels;
}

/// Nothing if the kernels leave the file to the host.
inline std::optional<std::vector<std::byte>> decoded_by_kernels(const detail::Reader& reader,
                                                                const Device& device) {
  struct Compressed : detail::Source {
    explicit Compressed(const detail::Reader& its_reader) : reader(its_reader) {}
    void read(std::int64_t /*first*/, std::int64_t /*count*/, std::byte* /*to*/) const override {
      std::abort();
    }
    std::shared_ptr<detail::CompressedImages> compressed(std::int64_t first,
                                                         std::int64_t count) const override {
      return reader.compressed(first, count);
    }
    const detail::Reader& reader;
  };
  const auto decoding = detail::Decoding::plan(device.kind(), Compressed(reader), 0, reader.info().count);
  if (!decoding) return std::nullopt;
  std::vector<std::byte> items(decoding->items() * decoding->item_bytes());
  decoding->fill(items.data(), 0, decoding->items());

  static const auto workers = std::make_shared<detail::Workers>(2);
  const auto queue = detail::Internals::backend(device)->make_queue();
  std::vector<std::byte> pixels = room_for_images(reader);
  auto* const scratch = static_cast<std::byte*>(queue->allocate(decoding->scratch_bytes()));
  auto* const to = static_cast<std::byte*>(queue->allocate(std::ssize(pixels)));
  queue->copy(scratch, items.data(), std::ssize(items));
  const bool done = decoding->run({queue.get(), workers}, scratch, to, std::ssize(pixels));
  queue->copy(pixels.data(), to, std::ssize(pixels));
  queue->free(scratch);
  queue->free(to);
  queue->synchronize();
  return done ? std::optional(std::move(pixels)) : std::nullopt;
}

}  // namespace imgcache::test
