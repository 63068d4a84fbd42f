#include "resume/checkpoint.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <filesystem>
#include <optional>
#include <utility>

#include "core/packing.hpp"
#include "io/output_file.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

constexpr std::string_view title = "imgcache checkpoint ";
constexpr std::string_view version = "1\n";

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

std::string read_start(const std::string& path, std::size_t most) {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) detail::throw_errno(path, "cannot open");
  std::string bytes(std::min<std::size_t>(most, std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0)), '\0');
  bytes.resize(file.read_at(0, std::as_writable_bytes(std::span(bytes)), path));
  return bytes;
}

}  // namespace

Checkpoint::Checkpoint(std::string path, JobIdentity job) : path_(std::move(path)), job_(std::move(job)) {
  if (exists() &&
      (!std::filesystem::is_regular_file(path_) || !title.starts_with(read_start(path_, title.size()))))
    throw FileError(path_, "is not a checkpoint, and the job would save its progress there; move it away");
}

bool Checkpoint::exists() const {
  std::error_code ignored;
  return std::filesystem::exists(path_, ignored);
}

std::vector<std::string> Checkpoint::load() {
  const auto refuse = [&](std::string_view cause) {
    return FileError(path_, fmt::format("cannot resume: {}. Without --resume the job starts again", cause));
  };
  const std::string whole = read_start(path_, std::string::npos);
  std::string_view rest = whole;
  if (rest.size() < title.size() + version.size()) throw refuse("it is damaged");
  rest.remove_prefix(title.size());
  if (!rest.starts_with(version))
    throw refuse("it has another format version than 1, so it needs a newer imgcache");
  rest.remove_prefix(version.size());
  const auto job = take_record(rest);
  if (!job) throw refuse("it is damaged");
  if (const auto change = job_.change_from(*job)) throw refuse(*change);

  std::vector<std::string> records;
  while (auto record = take_record(rest)) records.push_back(std::move(*record));
  open_at(static_cast<std::int64_t>(whole.size() - rest.size()));
  return records;
}

/// Drops a record that a kill cut short.
void Checkpoint::open_at(std::int64_t end) {
  file_ = detail::Descriptor(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_ || ::ftruncate(file_.get(), end) != 0) detail::throw_errno(path_, "cannot write");
}

void Checkpoint::append(const std::string& record) {
  if (failed_) return;
  if (!file_) return replace(record);
  try {
    const std::string frame = framed(record);
    for (std::string_view rest = frame; !rest.empty();) {
      const ssize_t done = ::write(file_.get(), rest.data(), rest.size());
      if (done < 0 && errno != EINTR) detail::throw_errno(path_, "cannot write");
      rest.remove_prefix(std::max<ssize_t>(done, 0));
    }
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
    const std::string bytes = fmt::format("{}{}{}{}", title, version, framed(job_.packed()), framed(record));
    detail::OutputFile file(path_);
    file.append(bytes);
    file.commit();
    open_at(std::ssize(bytes));
  } catch (const FileError& error) {
    give_up(error);
  }
}

void Checkpoint::give_up(const std::exception& error) {
  failed_ = true;
  tell(fmt::format("warning: {}; further progress is not saved", error.what()));
}

void Checkpoint::remove() const { ::unlink(path_.c_str()); }

}  // namespace imgcache::app
