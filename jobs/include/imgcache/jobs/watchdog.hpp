#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// For a program that owns its process, as the command does. A damaged file can crash HDF5 or libtiff, or send
// them into an endless loop, and a signal may find a job stuck in a system call. No exception helps then, but
// the program can end with the cause, and without unfinished files. The library itself handles no signals.
//
// The free functions after trace_parsers() allocate nothing and take no lock, so a signal handler may call
// them.

namespace imgcache {

/// From now on the process notes which files HDF5 and libtiff read. A thread calls `before_parsing` whenever
/// it gives them one, as a chance to set up its signal stack. Call this before any thread starts.
void trace_parsers(void (*before_parsing)());

/// The names are printable(), and empty where there is no file.
struct ParserTrace {
  std::string_view own_file;   ///< the last that this thread gave to a parser
  bool in_hdf5 = false;        ///< this thread is inside HDF5 now
  std::string_view hdf5_file;  ///< the last that any thread gave to HDF5
};
ParserTrace parser_trace();

/// Whether one call of HDF5 has taken far more processor time than its file explains. One thread may ask,
/// several times a second.
bool hdf5_is_stuck();

/// What the process may still map under `ulimit -v` and `ulimit -d`; nothing without such a limit.
std::optional<std::int64_t> memory_left_under_limit();

/// Removes the unfinished files and new folders of all jobs and writers. The process must then end.
void remove_unfinished_files();

/// A new folder in $TMPDIR or /var/tmp, for one thread at a time. Its destructor removes it with its files,
/// and so does remove_unfinished_files().
class ScratchFolder {
 public:
  /// Its name starts with `prefix`. Throws FileError.
  explicit ScratchFolder(const std::string& prefix);
  ~ScratchFolder();

  /// The path for a file in it. Ask before making the file.
  std::string file(const std::string& name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache
