#pragma once

#include <tiffio.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/file/input_file.hpp"

namespace imgcache::detail {

struct TiffStrip {
  std::int64_t offset;
  std::int64_t bytes;
};

/// A libtiff handle on an InputFile, for one thread. libtiff's messages become FileErrors and are not
/// printed.
class TiffInput {
 public:
  /// Starts at the page whose directory is at this offset, or else at the first.
  explicit TiffInput(const InputFile& file, std::optional<std::uint64_t> directory = std::nullopt);
  TiffInput(const TiffInput&) = delete;
  TiffInput& operator=(const TiffInput&) = delete;

  TIFF* get() const { return tiff_.get(); }
  /// False at the last page.
  bool next_page();

  /// A field of one value, or TIFF's default for it, or else zero.
  template <class T>
  T field(std::uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  /// Empty if it is absent.
  std::string_view text(std::uint32_t tag) const {
    const char* value = field<const char*>(tag);
    return value != nullptr ? value : "";
  }

  // For tags that libtiff does not know.
  std::optional<std::uint32_t> private_number(std::uint32_t tag) const;
  /// Empty if it is absent.
  std::string_view private_text(std::uint32_t tag) const;

  /// Nothing unless the file holds them all.
  std::optional<std::vector<TiffStrip>> strips() const;

  /// Throws what went wrong in libtiff's last call; `what` is such as "page 3".
  [[noreturn]] void fail(const std::string& what) const;

 private:
  /// The values of a private tag, if they are of this type.
  template <class T>
  std::span<const T> private_values(std::uint32_t tag, TIFFDataType type) const;

  static tmsize_t read(thandle_t handle, void* buffer, tmsize_t bytes) noexcept;
  static toff_t seek(thandle_t handle, toff_t offset, int whence) noexcept;
  static int keep_message(TIFF* tiff, void* handle, const char* module, const char* format, va_list values);

  const InputFile& file_;
  toff_t size_;
  toff_t position_ = 0;
  bool read_past_end_ = false;
  std::exception_ptr read_failure_;
  std::string message_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

/// Calls `visit` with a handle that is at each page in turn.
void for_each_tiff_page(const InputFile& file, const std::function<void(const TiffInput&)>& visit);

}  // namespace imgcache::detail
