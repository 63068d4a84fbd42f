#include "io/tiff/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <imgcache/core/bytes.hpp>
#include <unordered_set>

#include "io/file/parser_observer.hpp"

namespace imgcache::detail {

TiffInput::TiffInput(const InputFile& file, std::optional<std::uint64_t> directory)
    : file_(file), size_(file.size()) {
  parser_observer.load()->parses(file.path());
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
  // A table in memory is at most four times what it is in the file.
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 16_MiB + 4 * file.size());

  const auto write = [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) { return static_cast<TiffInput*>(handle)->size_; };
  // "m" maps no memory, and "h" reads no directory yet.
  tiff_.reset(TIFFClientOpenExt("TIFF", directory ? "rmh" : "rm", this, read, write, seek, close, size,
                                nullptr, nullptr, options.get()));
  if (!tiff_ || (directory && TIFFSetSubDirectory(get(), *directory) == 0) || read_past_end_)
    fail("a page's directory");
}

bool TiffInput::next_page() {
  if (TIFFLastDirectory(get()) != 0) return false;
  message_.clear();
  // libtiff takes a directory that is cut short for the last, and only warns of a loop.
  if (TIFFReadDirectory(get()) != 0 && !read_past_end_) return true;
  if (message_.empty()) message_ = "the pages form a loop";
  fail("a page's directory");
}

template <class T>
std::span<const T> TiffInput::private_values(std::uint32_t tag, TIFFDataType type) const {
  const TIFFField* field = TIFFFindField(get(), tag, type);
  if (field == nullptr || TIFFFieldPassCount(field) == 0 || TIFFFieldReadCount(field) != TIFF_VARIABLE2)
    return {};
  std::uint32_t count = 0;
  const T* values = nullptr;
  if (TIFFGetField(get(), tag, &count, &values) == 0 || values == nullptr) return {};
  return {values, count};
}

std::optional<std::uint32_t> TiffInput::private_number(std::uint32_t tag) const {
  if (const auto values = private_values<std::uint16_t>(tag, TIFF_SHORT); !values.empty()) return values[0];
  if (const auto values = private_values<std::uint32_t>(tag, TIFF_LONG); !values.empty()) return values[0];
  if (const auto values = private_values<std::uint8_t>(tag, TIFF_BYTE); !values.empty()) return values[0];
  return std::nullopt;
}

std::string_view TiffInput::private_text(std::uint32_t tag) const {
  for (const TIFFDataType type : {TIFF_UNDEFINED, TIFF_ASCII, TIFF_BYTE}) {
    if (const auto text = private_values<char>(tag, type); !text.empty()) return {text.data(), text.size()};
  }
  return "";
}

std::optional<std::vector<TiffStrip>> TiffInput::strips() const {
  std::vector<TiffStrip> all;
  for (std::uint32_t strip = 0, count = TIFFNumberOfStrips(get()); strip < count; ++strip) {
    const std::uint64_t offset = TIFFGetStrileOffset(get(), strip);
    const std::uint64_t bytes = TIFFGetStrileByteCount(get(), strip);
    if (offset == 0 || offset > size_ || bytes > size_ - offset) return std::nullopt;
    all.push_back({static_cast<std::int64_t>(offset), static_cast<std::int64_t>(bytes)});
  }
  return all;
}

void TiffInput::fail(const std::string& what) const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  if (read_past_end_)
    throw FileError(file_.path(), fmt::format("is truncated: {} lies beyond its end", what));
  throw FileError(file_.path(), fmt::format("cannot read {} of this TIFF file: {}", what,
                                            message_.empty() ? "it is damaged" : message_));
}

tmsize_t TiffInput::read(thandle_t handle, void* buffer, tmsize_t bytes) noexcept {
  auto& self = *static_cast<TiffInput*>(handle);
  if (self.position_ > self.size_ || static_cast<toff_t>(bytes) > self.size_ - self.position_) {
    self.read_past_end_ = true;
    return 0;
  }
  try {
    self.file_.read_at(static_cast<std::int64_t>(self.position_),
                       {static_cast<std::byte*>(buffer), static_cast<std::size_t>(bytes)});
  } catch (...) {
    self.read_failure_ = std::current_exception();  // it must not pass through C
    return -1;
  }
  self.position_ += bytes;
  return bytes;
}

toff_t TiffInput::seek(thandle_t handle, toff_t offset, int whence) noexcept {
  auto& self = *static_cast<TiffInput*>(handle);
  return self.position_ = offset + (whence == SEEK_CUR   ? self.position_
                                    : whence == SEEK_END ? self.size_
                                                         : 0);
}

int TiffInput::keep_message(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                            va_list values) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  std::ranges::replace(text, '\n', ' ');
  static_cast<TiffInput*>(handle)->message_ = text.data();
  return 1;  // or else the handler of the whole process would print it
}

/// One libtiff handle refuses to pass 2^20 pages, so a new one takes over now and then. Each sees only the
/// loops within its own part.
void for_each_tiff_page(const InputFile& file, const std::function<void(const TiffInput&)>& visit) {
  constexpr std::int64_t pages_per_handle = 1 << 12;
  std::optional<TiffInput> input(std::in_place, file);
  std::unordered_set<std::uint64_t> seen;
  do {
    const std::uint64_t offset = TIFFCurrentDirOffset(input->get());
    if (!seen.insert(offset).second) throw FileError(file.path(), "its TIFF pages form a loop");
    if (std::ssize(seen) % pages_per_handle == 0) input.emplace(file, offset);
    visit(*input);
  } while (input->next_page());
}

}  // namespace imgcache::detail
