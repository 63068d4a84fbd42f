#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <cstdint>
#include <string>

// What must be undone on the disk if the process has to end at once, with no destructors.

namespace imgcache::detail {

/// While it lives, undo_leftovers() undoes this. In any other case its owner does.
class Leftover : public boost::intrusive::list_base_hook<> {
 public:
  /// A file or an empty folder, to be removed.
  explicit Leftover(std::string path);
  /// An open file, to be cut back to its former size.
  Leftover(int descriptor, std::int64_t size);
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

  void undo() const;

 private:
  void enlist();

  std::string path_;
  int descriptor_ = -1;
  std::int64_t size_ = 0;
};

/// A brief change that undo_leftovers() lets finish. Once that has been called, a new one never begins.
class UninterruptedChange {
 public:
  UninterruptedChange();
  UninterruptedChange(const UninterruptedChange&) = delete;
  UninterruptedChange& operator=(const UninterruptedChange&) = delete;
  ~UninterruptedChange();
};

/// Undoes the latest first. The process must then end. A signal handler may call it.
void undo_leftovers();

}  // namespace imgcache::detail
