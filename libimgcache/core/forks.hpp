#pragma once

#include <memory>
#include <mutex>
#include <utility>

// A forked child has the parent's memory and open files, but neither its other threads nor its GPU.

namespace imgcache::detail {

/// Tells the process that made an object from a child that inherited it.
class OwningProcess {
 public:
  OwningProcess();

  bool inherited() const;
  /// Throws an Error in a child. `what` is such as "a cache".
  void require_own(const char* what) const;

 private:
  int generation_;
};

/// Ends an object's use without its destructor, which in a child would wait for threads that are not there,
/// or remove the parent's files.
template <class T>
void abandon(T object) {
  union Grave {
    ~Grave() {}
    T kept;
  };
  const Grave grave{.kept = std::move(object)};
}

/// As std::make_shared, for an object that a child abandons.
template <class T, class... Arguments>
std::shared_ptr<T> make_uninherited(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...), [process = OwningProcess()](T* object) {
            if (!process.inherited()) delete object;
          }};
}

/// For what the whole process shares, and so never destroyed. A fork waits until no other thread holds one,
/// so the child finds each free and its data whole. A thread may lock it more than once.
class ProcessMutex {
 public:
  ProcessMutex();

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  friend struct ForkHandlers;
  std::recursive_mutex mutex_;
  ProcessMutex* next_;
};

}  // namespace imgcache::detail
