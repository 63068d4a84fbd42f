// libFuzzer's target for tables of picks. Any input must give a result or one of the library's errors.

#include <cmath>
#include <cstdlib>
#include <imgcache/core/error.hpp>

#include "boxes/csv_picks.hpp"

extern "C" int fuzz_picks(const std::uint8_t* data, std::size_t size) {
  using namespace imgcache;
  std::string text(reinterpret_cast<const char*>(data), size);
  std::erase_if(text, [](char c) { return c == '\0' || c == '\r'; });  // as reading a file ensures
  try {
    const Table picks = jobs::read_csv_picks(detail::TextFile("input", text + '\n', 0));
    for (const char* label : {"rlnCoordinateX", "rlnCoordinateY"}) {
      for (const double coordinate : picks[label].numbers()) {
        if (!std::isfinite(coordinate)) std::abort();
      }
    }
  } catch (const Error& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
