#include "io/file/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/printable.hpp>
#include <optional>
#include <random>

#include "core/leftovers.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/file_copy.hpp"
#include "io/file/input_file.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;  // less the umask
constexpr std::size_t buffer_bytes = 64_KiB;
constexpr std::int64_t writeback_bytes = 32_MiB;

/// The descriptor that a path such as /dev/fd/1 stands for.
std::optional<int> own_descriptor(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  const std::string name = path.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
fs::path follow_links(const std::string& path) {
  constexpr int most_links = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  if (error) throw_errno(path, "cannot create", error.value());
  for (int links = 0; fs::is_symlink(target, error) && !own_descriptor(target); ++links) {
    if (links == most_links) throw_errno(path, "cannot create", ELOOP);
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

fs::path hidden_name_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".imgcache-{:08x}{:08x}", random(), random());
}

/// In a folder such as /tmp, only owners may replace a file, whatever its mode.
bool is_kept_by_folder(const fs::path& target, uid_t owner) {
  struct stat folder {};
  const uid_t user = ::geteuid();
  return ::stat(target.parent_path().c_str(), &folder) == 0 && (folder.st_mode & S_ISVTX) != 0 && user != 0 &&
         user != owner && user != folder.st_uid;
}

}  // namespace

struct OutputFile::State {
  std::string path;  // as the user gave it
  fs::path target;
  fs::path hidden;  // the temporary file's name, if it has one
  std::optional<Leftover> leftover;
  Descriptor file;
  bool direct = false;
  bool terminal = false;
  bool keeps_contents = false;
  std::string buffer;
  std::int64_t bytes_since_writeback = 0;
  int write_error = 0;

  ~State() {
    if (!hidden.empty()) ::unlink(hidden.c_str());
  }

  std::string descriptor_path() const { return fmt::format("/proc/self/fd/{}", file.get()); }

  void refuse_input() const {
    if (!keeps_contents && FileInUse::covers(target))
      throw FileError(path, "is an input, and would be overwritten");
  }

  void open_directly() {
    // Sharing a descriptor keeps its position, where the shell has redirected it to a file.
    const auto own = own_descriptor(target);
    file = Descriptor(own ? ::fcntl(*own, F_DUPFD_CLOEXEC, 0) : ::open(target.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file) throw_errno(path, "cannot open");
    if ((::fcntl(file.get(), F_GETFL) & O_ACCMODE) == O_RDONLY)
      throw FileError(path, "is open only for reading");
    terminal = ::isatty(file.get()) == 1;
  }

  /// A file without a name vanishes even if the process is killed, but not every file system has them.
  void open_temporary(mode_t mode) {
    file = Descriptor(::open(target.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (file && ::access(descriptor_path().c_str(), F_OK) == 0) return;
    fs::path name = hidden_name_beside(target);
    leftover.emplace(name);
    const int number = ::open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (number < 0) throw_errno(path, "cannot create");
    file = Descriptor(number);
    hidden = std::move(name);
  }

  bool link_as(const fs::path& name) const {
    return ::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  void take_name() {
    const UninterruptedChange change;
    if (hidden.empty()) {
      if (link_as(target)) return;
      // Only a rename replaces a file in one step.
      fs::path name = hidden_name_beside(target);
      if (!link_as(name)) throw_errno(path, "cannot create");
      leftover.emplace(name);
      hidden = std::move(name);
    }
    if (::rename(hidden.c_str(), target.c_str()) != 0) throw_errno(path, "cannot replace");
    hidden.clear();
    leftover.reset();
  }

  [[noreturn]] void fail_write() {
    if (write_error == 0) write_error = errno;
    throw_errno(path, "cannot write", write_error);
  }

  void write(std::span<const std::byte> bytes, std::optional<std::int64_t> offset) {
    if (write_error != 0) fail_write();
    bytes_since_writeback += std::ssize(bytes);
    while (!bytes.empty()) {
      const ssize_t done = offset ? ::pwrite(file.get(), bytes.data(), bytes.size(), *offset)
                                  : ::write(file.get(), bytes.data(), bytes.size());
      if (done < 0 && errno == EINTR) continue;
      if (done < 0) fail_write();
      bytes = bytes.subspan(static_cast<std::size_t>(done));
      if (offset) *offset += done;
    }
    // Keeps the disk busy meanwhile, so that little is left for the final fsync, which reports any error.
    if (!direct && bytes_since_writeback >= writeback_bytes) {
      ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      bytes_since_writeback = 0;
    }
  }

  void flush() {
    write(std::as_bytes(std::span(buffer)), std::nullopt);
    buffer.clear();
  }
};

OutputFile::OutputFile(const std::string& path, Access access) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.path = path;
  state.keeps_contents = access == Access::addition;
  state.target = follow_links(path);
  struct stat status {};
  const bool exists = ::stat(state.target.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) throw_errno(path, "cannot create");
  if (exists && S_ISDIR(status.st_mode)) throw FileError(path, "is a directory");
  state.refuse_input();

  state.direct = own_descriptor(state.target) || (exists && !S_ISREG(status.st_mode));
  if (state.direct) {
    if (access != Access::sequential) throw FileError(path, "is not a regular file");
    state.open_directly();
  } else {
    if (exists && ::faccessat(AT_FDCWD, state.target.c_str(), W_OK, AT_EACCESS) != 0) {
      throw_errno(path, "cannot replace");
    }
    if (exists && is_kept_by_folder(state.target, status.st_uid)) throw_errno(path, "cannot replace", EPERM);
    state.open_temporary(exists ? S_IRUSR | S_IWUSR : new_file_mode);
    if (exists) copy_permissions(state.target, state.file);
  }
}

OutputFile::~OutputFile() = default;

const std::string& OutputFile::path() const { return state_->path; }
const fs::path& OutputFile::target() const { return state_->target; }
const Descriptor& OutputFile::descriptor() const { return state_->file; }

void OutputFile::append(std::string_view bytes) {
  if (state_->terminal) {
    state_->buffer += printable(bytes, "\n\t");
  } else {
    state_->buffer += bytes;
  }
  if (state_->buffer.size() >= buffer_bytes || !state_->file) state_->flush();
}

void OutputFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  state_->write(bytes, offset);
}

void OutputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  std::ranges::fill(bytes.subspan(state_->file.read_at(offset, bytes, path())), std::byte{0});
}

void OutputFile::resize(std::int64_t bytes) {
  if (::ftruncate(state_->file.get(), bytes) != 0) state_->fail_write();
}

void OutputFile::flush() {
  state_->flush();
  if (!state_->direct && !state_->file.sync()) state_->fail_write();
}

void OutputFile::commit() {
  State& state = *state_;
  flush();
  if (!state.direct) {
    state.refuse_input();
    copy_permissions(state.target, state.file);  // they may have changed meanwhile
    state.take_name();
    // Makes the name outlast a crash too, where the file system can.
    const Descriptor folder(::open(state.target.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    if (folder) ::fsync(folder.get());
  }
  state.file = Descriptor();
}

}  // namespace imgcache::detail
