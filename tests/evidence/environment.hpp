#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace imgcache::test {

inline std::int64_t from_environment(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

}  // namespace imgcache::test
