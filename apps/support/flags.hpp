#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Flags as plain data, so that only command_line.cpp has to compile the parser.

namespace imgcache::app {

/// A command line that is wrong whatever the files hold: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Stores a flag's value, or throws InvalidArgument to say what is wrong with it.
using Setter = std::function<void(const std::string&)>;

struct Flag {
  std::string names;  ///< "-o,--output", or "STACK" for a positional argument
  std::string value;  ///< what the help calls the value; empty for a switch
  std::string help;
  Setter set;
  bool required = false;
  bool several = false;       ///< a positional argument that takes one word or more
  bool shapes_result = true;  ///< so it may not change when a job is resumed
  bool hidden = false;        ///< accepted, but not in the help
  std::string choices{};      ///< the usual values, parted by spaces, for completion

  bool is_positional() const { return !names.starts_with('-'); }
  std::string long_name() const { return names.substr(names.find(',') + 1); }
};

/// The flags that were given, each with its value.
using Settings = std::vector<std::pair<std::string, std::string>>;

/// "A:B" with B excluded; either end may be left out.
struct Range {
  std::int64_t first = 0;
  std::optional<std::int64_t> last;
};

std::string to_string(const Range& range);

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
double parse_number(std::string_view text, double least, double most);

/// A required positional argument.
Flag argument(std::string name, std::string help, std::string& path);
/// One that takes several files.
Flag arguments(std::string name, std::string help, std::vector<std::string>& paths);
/// The required -o.
Flag output_flag(std::string value, std::string help, std::string& path);
/// A switch that sets `target` to `value`.
Flag toggle(std::string names, std::string help, bool& target, bool value = true);
/// The same flag, which the help and completion leave out.
Flag hidden(Flag flag);
/// The same flag, for which completion offers these words.
Flag offering(std::string choices, Flag flag);

Flag texture_flag(bool& texture);
Flag by_position_flag(bool& by_position);

Setter set_path(std::string& path);
Setter set_range(Range& range);

template <class Target>
Setter set_number(Target& target, double least, double most) {
  return [&target, least, most](const std::string& text) { target = parse_number(text, least, most); };
}

template <class Target>
Setter set_integer(Target& target, int least, std::int64_t most = std::numeric_limits<int>::max()) {
  return [&target, least, most](const std::string& text) {
    target = static_cast<Target>(parse_integer(text, least, most));
  };
}

}  // namespace imgcache::app
