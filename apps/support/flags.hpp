#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/jobs/run.hpp>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Flags as plain data, so that only command_line.cpp has to compile the parser.

namespace imgcache::app {

/// Stores a flag's value, or throws InvalidArgument to say what is wrong with it.
using Setter = std::function<void(const std::string&)>;

struct Flag {
  std::string names;  ///< "-o,--output", or "STACK" for a positional argument
  std::string value;  ///< what the help calls the value; empty for a switch
  std::string help;
  Setter set;
  bool required = false;
  bool several = false;   ///< a positional argument that takes one word or more
  bool hidden = false;    ///< accepted, but not in the help
  std::string choices{};  ///< the usual values, parted by spaces, for completion
  bool in_order = false;  ///< may be repeated, and is set when it is met

  bool is_positional() const { return !names.starts_with('-'); }
  std::string long_name() const { return names.substr(names.find(',') + 1); }
};

/// "A:B" with B excluded; either end may be left out.
ImageRange parse_range(std::string_view text);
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

Setter set_path(std::string& path);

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
