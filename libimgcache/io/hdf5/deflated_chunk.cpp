#include "io/hdf5/deflated_chunk.hpp"

#include <zlib.h>

#include <new>

namespace imgcache::detail {
namespace {

/// A shuffled chunk holds the first byte of every pixel, then the second, and so on.
template <std::size_t width>
void unshuffle_as(const std::byte* planes, std::size_t count, std::byte* pixels) {
  for (std::size_t pixel = 0; pixel < count; ++pixel) {
    for (std::size_t byte = 0; byte < width; ++byte)
      pixels[pixel * width + byte] = planes[byte * count + pixel];
  }
}

/// Leaves the result in `bytes`.
void unshuffle(PixelType type, std::vector<std::byte>& bytes, std::vector<std::byte>& scratch) {
  if (type.bytes == 1) return;
  scratch.resize(bytes.size());
  const auto undo = type.bytes == 2 ? unshuffle_as<2> : type.bytes == 4 ? unshuffle_as<4> : unshuffle_as<8>;
  undo(bytes.data(), bytes.size() / type.bytes, scratch.data());
  bytes.swap(scratch);
}

/// Inflates the stream at the start of `stored`, and takes it off. False unless it just fills `bytes`.
bool inflate_next(std::span<const std::byte>& stored, std::span<std::byte> bytes) {
  uLongf made = bytes.size();
  uLong used = stored.size();
  const int status = uncompress2(reinterpret_cast<Bytef*>(bytes.data()), &made,
                                 reinterpret_cast<const Bytef*>(stored.data()), &used);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  stored = stored.subspan(used);
  return status == Z_OK && made == bytes.size();
}

}  // namespace

bool read_chunks(const InputFile& file, const ChunkRuns& chunks, PixelType type, std::span<float> pixels) {
  std::vector<std::byte> stored;
  for (const auto [offset, length] : chunks.runs) {
    stored.resize(stored.size() + length);
    file.read_at(offset, std::span(stored).last(length));
  }
  std::span<const std::byte> rest = stored;
  std::vector<std::byte> bytes(std::size_t{chunks.chunk_pixels} * type.bytes);
  std::vector<std::byte> scratch;
  while (!pixels.empty()) {
    if (!inflate_next(rest, bytes)) return false;
    if (chunks.shuffled) unshuffle(type, bytes, scratch);
    const auto part = pixels.first(std::min<std::size_t>(pixels.size(), chunks.chunk_pixels));
    decode(type, bytes.data(), part);
    pixels = pixels.subspan(part.size());
  }
  return rest.empty();
}

bool unpack_chunk(ChunkCoding coding, std::size_t count, std::vector<std::byte>& bytes) {
  const std::size_t size = count * coding.type.bytes;
  std::vector<std::byte> other;
  if (coding.deflated) {
    if (size / best_deflation > bytes.size()) return false;
    other.resize(size);
    if (std::span<const std::byte> stored = bytes; !inflate_next(stored, other)) return false;
    bytes.swap(other);
  }
  if (bytes.size() != size) return false;
  if (coding.shuffled) unshuffle(coding.type, bytes, other);
  return true;
}

}  // namespace imgcache::detail
