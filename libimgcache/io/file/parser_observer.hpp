#pragma once

#include <atomic>
#include <string>

namespace imgcache::detail {

/// A damaged file can crash HDF5 or libtiff, or send them into an endless loop. A library can do nothing
/// about that, but a program that owns its process can end with the file's name. This one ignores all it is
/// told.
class ParserObserver {
 public:
  /// This thread gives a file to HDF5 or to libtiff.
  virtual void parses(const std::string& /*path*/) {}
  /// This thread holds HDF5's lock, and has got further.
  virtual void hdf5_advances() {}
  /// Its next calls may rightly take as long as it takes to decompress so many bytes.
  virtual void hdf5_will_move(double /*bytes*/) {}
  /// It gives up the lock.
  virtual void hdf5_rests() {}
};

inline constinit ParserObserver no_parser_observer;
inline constinit std::atomic<ParserObserver*> parser_observer = &no_parser_observer;

}  // namespace imgcache::detail
