#include "io/file/input_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <mutex>
#include <set>

#include "core/forks.hpp"
#include "io/file/compressed_content.hpp"

namespace imgcache::detail {
namespace {

struct OpenInputs {
  ProcessMutex mutex;
  std::multiset<FileIdentity> identities;
};

OpenInputs& open_inputs() {
  static auto* inputs = new OpenInputs;  // never destroyed, because a static stack may close later
  return *inputs;
}

}  // namespace

// O_NONBLOCK keeps a pipe without a writer from hanging the call.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) throw_errno(path_, "cannot open");
  if (S_ISDIR(status.st_mode)) throw FileError(path_, "is a directory");
  if (!S_ISREG(status.st_mode)) throw FileError(path_, "is not a regular file");
  if (status.st_size == 0) throw FileError(path_, "is empty");
  size_ = status.st_size;
  identity_ = {status.st_dev, status.st_ino};
  in_use_.emplace(identity_);
}

InputFile::~InputFile() = default;

const char* InputFile::look_inside() {
  const Compression* compression = Compression::at(descriptor_, 0, path_);
  if (compression == nullptr) return nullptr;
  content_ = std::make_unique<CompressedContent>(*compression, descriptor_, size_, path_);
  return compression->name;
}

std::int64_t InputFile::size() const { return content_ ? content_->size() : size_; }

bool InputFile::holds(double bytes) const {
  constexpr double most_exact = 0x1p53;
  if (!(bytes <= most_exact)) return false;
  return content_ ? content_->holds(static_cast<std::int64_t>(bytes))
                  : static_cast<std::int64_t>(bytes) <= size_;
}

std::string InputFile::truncation(const std::string& claimant, double bytes) const {
  return fmt::format("is truncated: its {} needs {:.0f} bytes, but it {}", claimant, bytes,
                     content_ ? "unpacks to fewer" : fmt::format("has {}", size_));
}

void InputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  const std::size_t got =
      content_ ? content_->read_at(offset, bytes) : descriptor_.read_at(offset, bytes, path_);
  if (got < bytes.size()) throw FileError(path_, "is truncated");
}

FileInUse::FileInUse(FileIdentity identity) : identity_(identity) {
  const std::lock_guard lock(open_inputs().mutex);
  open_inputs().identities.insert(identity);
}

FileInUse::~FileInUse() {
  if (!identity_) return;
  const std::lock_guard lock(open_inputs().mutex);
  open_inputs().identities.extract(*identity_);
}

bool FileInUse::covers(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  const std::lock_guard lock(open_inputs().mutex);
  return open_inputs().identities.contains({status.st_dev, status.st_ino});
}

}  // namespace imgcache::detail
