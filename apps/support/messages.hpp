#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Names come from files, so all of these show control characters as text.

namespace imgcache::app {

/// Writes results to standard output. Throws FileError if they do not arrive.
void print(const std::string& text);

/// Writes one line to standard error, from any thread.
void tell(std::string_view line);
void tell_error(std::string_view cause);
/// Writes the last line of a process that ends at once, unless there was one. The parts must be printable.
/// A signal handler may call it.
void tell_last(std::initializer_list<std::string_view> parts);
/// As tell(), for what is neither a warning nor an error.
void inform(std::string_view line);
/// From now on, inform() and meters show nothing.
void silence_information();

/// "8 s", "3 min 20 s", "2 h 5 min".
std::string format_duration(double seconds);

/// "1 image", "2 images".
std::string count_images(std::int64_t count);

/// Shows how far long work is: on one rewritten line of a terminal, or else on a new line now and then.
class Meter {
 public:
  explicit Meter(std::int64_t total);

  void show(std::int64_t done);
  /// Tells the count, the time and the rate.
  void finish() const;

 private:
  double seconds() const;

  std::int64_t total_;
  bool terminal_;
  double next_seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace imgcache::app
