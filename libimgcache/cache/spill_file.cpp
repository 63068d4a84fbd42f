#include "cache/spill_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdlib>
#include <imgcache/core/error.hpp>
#include <system_error>

namespace imgcache::detail {
namespace {

/// /tmp is often memory, which is what a spill is meant to free.
std::string default_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

/// Repeats pread or pwrite until all is moved. Returns 0 or an errno.
template <class Call, class Byte>
int move_all(Call call, int descriptor, Byte* memory, std::int64_t bytes, std::int64_t offset) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t moved = call(descriptor, memory + done, bytes - done, offset + done);
    if (moved == 0) return EIO;
    if (moved < 0 && errno != EINTR) return errno;
    if (moved > 0) done += moved;
  }
  return 0;
}

}  // namespace

SpillFile::SpillFile(const std::string& folder) : folder_(folder.empty() ? default_folder() : folder) {
  if (!folder.empty()) open();
}

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void SpillFile::open() {
  descriptor_ = ::open(folder_.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ >= 0) return;
  // Network file systems have no unnamed files, but an open file outlives its name there too.
  std::string name = folder_ + "/.imgcache-spill-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail("cannot make a spill file", errno);
  unlink(name.c_str());
}

void SpillFile::fail(const std::string& what, int error) const {
  throw FileError(folder_, what + ": " + std::generic_category().message(error),
                  {error, std::generic_category()});
}

std::int64_t SpillFile::take(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (descriptor_ < 0) open();
  if (auto hole = holes_.extract(bytes)) return hole.mapped();
  end_ += bytes;
  return end_ - bytes;
}

void SpillFile::give_back(std::int64_t offset, std::int64_t bytes) noexcept {
  // Where the file system cannot free the blocks, they wait for the next extent of this size.
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
  const std::lock_guard lock(mutex_);
  holes_.emplace(bytes, offset);
}

SpillFile::Extent::Extent(std::shared_ptr<SpillFile> file, std::int64_t count, std::int64_t image_pixels,
                          Encoding encoding)
    : file_(std::move(file)),
      encoding_(encoding),
      image_bytes_(encoding.image_bytes(image_pixels)),
      checksums_(count),
      offset_(file_->take(bytes())) {}

SpillFile::Extent::~Extent() { file_->give_back(offset_, bytes()); }

std::uint32_t SpillFile::Extent::checksum(const std::byte* pixels, std::int64_t image) const {
  return crc32_z(0, reinterpret_cast<const Bytef*>(pixels) + image * image_bytes_, image_bytes_);
}

void SpillFile::Extent::write(std::int64_t first, std::int64_t count, const std::byte* pixels) {
  for (std::int64_t i = 0; i < count; ++i) checksums_[first + i] = checksum(pixels, i);
  const int error =
      move_all(pwrite, file_->descriptor_, pixels, count * image_bytes_, offset_ + first * image_bytes_);
  if (error != 0) file_->fail("cannot write the spill file", error);
}

void SpillFile::Extent::read(std::int64_t first, std::int64_t count, std::byte* pixels) const {
  const int error =
      move_all(pread, file_->descriptor_, pixels, count * image_bytes_, offset_ + first * image_bytes_);
  if (error != 0) file_->fail("cannot read the spill file", error);
  for (std::int64_t i = 0; i < count; ++i) {
    if (checksum(pixels, i) != checksums_[first + i]) {
      throw FileError(file_->folder_, "the spill file is damaged: an image's checksum is wrong");
    }
  }
}

}  // namespace imgcache::detail
