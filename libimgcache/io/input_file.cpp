#include "io/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <mutex>
#include <set>

namespace imgcache::detail {
namespace {

struct OpenInputs {
  std::mutex mutex;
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
  claim_.emplace(identity_);
}

void InputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  if (descriptor_.read_at(offset, bytes, path_) < bytes.size()) throw FileError(path_, "is truncated");
}

InputClaim::InputClaim(FileIdentity identity) : identity_(identity) {
  const std::lock_guard lock(open_inputs().mutex);
  open_inputs().identities.insert(identity);
}

InputClaim::~InputClaim() {
  if (!identity_) return;
  const std::lock_guard lock(open_inputs().mutex);
  open_inputs().identities.extract(*identity_);
}

bool InputClaim::covers(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  const std::lock_guard lock(open_inputs().mutex);
  return open_inputs().identities.contains({status.st_dev, status.st_ino});
}

}  // namespace imgcache::detail
