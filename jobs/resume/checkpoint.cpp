#include "resume/checkpoint.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <filesystem>
#include <optional>
#include <utility>

#include "core/numbers.hpp"
#include "core/packing.hpp"
#include "io/file/file_stamp.hpp"
#include "io/file/output_file.hpp"

namespace imgcache::jobs {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

constexpr std::string_view title = "imgcache checkpoint ";
constexpr int newest_version = 2;
constexpr const char* used_by_another =
    "is in use by another job with the same output; let that end, or choose another output";

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string framed(const std::string& record) {
  detail::Packer packer;
  packer.put(record);
  packer.put(checksum(packer.bytes));
  return std::move(packer.bytes);
}

/// Nothing if the bytes do not begin with a whole record.
std::optional<std::string> take_record(std::string_view& bytes) {
  try {
    detail::Unpacker unpacker(bytes);
    auto record = unpacker.take<std::string>();
    const std::size_t length = sizeof(std::int64_t) + record.size();
    if (unpacker.take<std::uint32_t>() != checksum(bytes.substr(0, length))) return std::nullopt;
    bytes.remove_prefix(length + sizeof(std::uint32_t));
    return record;
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

std::string read_start(const detail::Descriptor& file, const std::string& path, std::size_t most) {
  std::string bytes(std::min<std::size_t>(most, std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0)), '\0');
  bytes.resize(file.read_at(0, std::as_writable_bytes(std::span(bytes)), path));
  return bytes;
}

bool is_checkpoint(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) detail::throw_errno(path, "cannot open");
  const std::string start = read_start(file, path, title.size());
  return start.empty() || start == title;
}

}  // namespace

Checkpoint::Checkpoint(std::string path, JobIdentity job, bool force, Log& log,
                       std::function<void()> on_saved)
    : path_(std::move(path)),
      job_(std::move(job)),
      force_(force),
      log_(log),
      on_saved_(std::move(on_saved)),
      name_lock_(path_) {
  if (!name_lock_.is_held()) throw FileError(path_, used_by_another);
  lock();
  refuse_other_file();
}

bool Checkpoint::exists() const { return is_held() || is_checkpoint(path_); }

bool Checkpoint::is_held() const { return detail::names_file(path_, file_); }

void Checkpoint::refuse_other_file() const {
  std::error_code absent;
  if (!std::filesystem::exists(path_, absent) || exists()) return;
  if (force_ && std::filesystem::is_regular_file(path_, absent)) return;
  throw FileError(path_,
                  "is not a checkpoint, and the job would save its progress there; move it away, or replace "
                  "it with --force");
}

/// Takes the checkpoint that has the name, if there is one. Its job may replace it at any time.
void Checkpoint::lock() {
  while (!is_held() && is_checkpoint(path_)) {
    file_ = detail::Descriptor(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
    if (!file_) return;  // loading or replacing it will tell why
    if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) continue;
    file_ = detail::Descriptor();
    failed_ = true;
    throw FileError(path_, used_by_another);
  }
}

std::vector<std::string> Checkpoint::load() {
  const auto refuse = [&](std::string_view cause) {
    return FileError(path_, fmt::format("cannot resume: {}. Without --resume the job starts again", cause));
  };
  if (!file_) file_ = detail::Descriptor(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
  if (!file_) detail::throw_errno(path_, "cannot write");
  const std::string whole = read_start(file_, path_, std::string::npos);
  const auto line_end = whole.find('\n');
  if (line_end == std::string::npos) throw refuse("it is damaged");
  std::string_view rest = whole;
  loaded_version_ = detail::to_number<int>(rest.substr(title.size(), line_end - title.size())).value_or(0);
  if (loaded_version_ < 1 || loaded_version_ > newest_version)
    throw refuse(
        fmt::format("its format version is not from 1 to {}, so it needs a newer imgcache", newest_version));
  rest.remove_prefix(line_end + 1);
  const auto job = take_record(rest);
  if (!job)
    throw refuse(fmt::format("it is damaged, or not in format version {} as it says", loaded_version_));
  if (const auto change = job_.change_from(*job, loaded_version_)) throw refuse(*change);

  std::vector<std::string> records;
  while (auto record = take_record(rest)) records.push_back(std::move(*record));
  // Drops a record that a kill cut short.
  end_ = static_cast<std::int64_t>(whole.size() - rest.size());
  if (::ftruncate(file_.get(), end_) != 0) detail::throw_errno(path_, "cannot write");
  return records;
}

void Checkpoint::append(const std::string& record) {
  if (failed_) return;
  if (end_ == 0) return replace(record);
  try {
    const std::string frame = framed(record);
    file_.write_at(end_, std::as_bytes(std::span(frame)), path_);
    end_ += std::ssize(frame);
    // What was written survives a kill at once, but the loss of the machine only after this.
    const auto now = std::chrono::steady_clock::now();
    if (now - synchronised_ < std::chrono::seconds(30)) return;
    synchronised_ = now;
    if (::fdatasync(file_.get()) != 0) detail::throw_errno(path_, "cannot write");
  } catch (const FileError& error) {
    give_up(error);
  }
}

void Checkpoint::replace(const std::string& record) {
  if (failed_) return;
  try {
    lock();  // a job on another machine may have saved first
    refuse_other_file();
    const std::string bytes =
        fmt::format("{}{}\n{}{}", title, newest_version, framed(job_.packed()), framed(record));
    detail::OutputFile file(path_);
    file.append(bytes);
    detail::Descriptor locked(::fcntl(file.descriptor().get(), F_DUPFD_CLOEXEC, 0));
    if (!locked) detail::throw_errno(path_, "cannot write");
    ::flock(locked.get(), LOCK_EX | LOCK_NB);  // fails only where files have no locks
    file.commit();
    file_ = std::move(locked);
    end_ = std::ssize(bytes);
  } catch (const FileError& error) {
    if (failed_) throw;  // it is another job's, and so is the output
    return give_up(error);
  }
  on_saved_();
}

void Checkpoint::give_up(const std::exception& error) {
  failed_ = true;
  log_.warning(fmt::format("{}; further progress is not saved", error.what()));
}

void Checkpoint::remove() const {
  if (is_held()) ::unlink(path_.c_str());
}

}  // namespace imgcache::jobs
