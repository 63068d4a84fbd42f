#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Sizes in bytes, such as 2_GiB. Any thread may use these.

namespace imgcache {

inline namespace literals {
constexpr std::int64_t operator""_KiB(unsigned long long n) { return static_cast<std::int64_t>(n << 10U); }
constexpr std::int64_t operator""_MiB(unsigned long long n) { return static_cast<std::int64_t>(n << 20U); }
constexpr std::int64_t operator""_GiB(unsigned long long n) { return static_cast<std::int64_t>(n << 30U); }
}  // namespace literals

/// Reads "4096", "512K", "1.5G", "2GiB" or "2gb"; units are powers of 1024. Throws InvalidArgument.
std::int64_t parse_bytes(std::string_view text);

/// "512 B", "1.5 MiB".
std::string format_bytes(std::int64_t bytes);

}  // namespace imgcache
