#pragma once

#include <functional>
#include <string>

namespace imgcache::detail {

/// While it lives, it is called several times a second whenever this thread waits for another job's turn at
/// a file, or copies a file to add to it. It may throw, which gives up the write.
class WaitListener {
 public:
  /// `news` is a line for the user, once in each long wait, and otherwise empty.
  using Callback = std::function<void(const std::string& news)>;

  explicit WaitListener(Callback callback);
  WaitListener(const WaitListener&) = delete;
  WaitListener& operator=(const WaitListener&) = delete;
  ~WaitListener();

  /// Calls this thread's newest listener, if it has one.
  static void notify(const std::string& news = "");

 private:
  Callback callback_;
  const WaitListener* outer_;
};

}  // namespace imgcache::detail
