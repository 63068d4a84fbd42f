#include "io/hdf5/deflated_chunk.hpp"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace imgcache::detail {
namespace {

template <std::size_t width>
void unshuffle_as(const std::byte* __restrict planes, std::size_t count, std::byte* __restrict pixels) {
  for (std::size_t pixel = 0; pixel < count; ++pixel) {
    for (std::size_t byte = 0; byte < width; ++byte)
      pixels[pixel * width + byte] = planes[byte * count + pixel];
  }
}

}  // namespace

bool inflate_next(std::span<const std::byte>& stored, std::span<std::byte> bytes) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t used = 0;
  const libdeflate_result result = libdeflate_zlib_decompress_ex(state.get(), stored.data(), stored.size(),
                                                                 bytes.data(), bytes.size(), &used, nullptr);
  if (result == LIBDEFLATE_SUCCESS) stored = stored.subspan(used);
  return result == LIBDEFLATE_SUCCESS;
}

void unshuffle(int pixel_bytes, std::span<const std::byte> planes, std::byte* pixels) {
  const auto undo = pixel_bytes == 1   ? unshuffle_as<1>
                    : pixel_bytes == 2 ? unshuffle_as<2>
                    : pixel_bytes == 4 ? unshuffle_as<4>
                                       : unshuffle_as<8>;
  undo(planes.data(), planes.size() / pixel_bytes, pixels);
}

bool read_chunks(const InputFile& file, const ChunkRuns& chunks, NumberType type, PixelPointer to,
                 std::int64_t count) {
  std::vector<std::byte> stored;
  for (const auto [offset, length] : chunks.runs) {
    stored.resize(stored.size() + length);
    file.read_at(offset, std::span(stored).last(length));
  }
  std::span<const std::byte> rest = stored;
  std::vector<std::byte> bytes(std::size_t{chunks.chunk_pixels} * type.bytes);
  std::vector<std::byte> planes(chunks.shuffled ? bytes.size() : 0);
  for (std::int64_t done = 0; done < count; done += chunks.chunk_pixels) {
    if (!inflate_next(rest, chunks.shuffled ? planes : bytes)) return false;
    if (chunks.shuffled) unshuffle(type.bytes, planes, bytes.data());
    decode(type, bytes.data(), to + done, std::min<std::int64_t>(count - done, chunks.chunk_pixels));
  }
  return rest.empty();
}

}  // namespace imgcache::detail
