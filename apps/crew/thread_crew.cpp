#include "crew/thread_crew.hpp"

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace imgcache::app {
namespace {

/// Another member has failed.
class Abandoned : public std::exception {};

struct Post {
  void fail(const std::exception_ptr& cause) {
    const std::lock_guard lock(mutex);
    if (!failure) failure = cause;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, std::deque<std::string>> boxes;  ///< by sender and receiver
  std::exception_ptr failure;
};

class ThreadCrew final : public detail::Crew {
 public:
  ThreadCrew(int member, int size, Post& post) : Crew(member, size), post_(post) {}

  void check() const override {
    const std::lock_guard lock(post_.mutex);
    if (post_.failure) throw Abandoned();
  }

  void send(int to, std::string message) override {
    constexpr std::size_t most_waiting = 2;  // bounds the memory of a member that runs ahead
    std::unique_lock lock(post_.mutex);
    auto& box = post_.boxes[{member(), to}];
    wait(lock, [&] { return box.size() < most_waiting; });
    box.push_back(std::move(message));
    post_.changed.notify_all();
  }

  std::string receive(int from) override {
    std::unique_lock lock(post_.mutex);
    auto& box = post_.boxes[{from, member()}];
    wait(lock, [&] { return !box.empty(); });
    std::string message = std::move(box.front());
    box.pop_front();
    post_.changed.notify_all();
    return message;
  }

 private:
  void wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& ready) {
    post_.changed.wait(lock, [&] { return post_.failure || ready(); });
    if (post_.failure) throw Abandoned();
  }

  Post& post_;
};

}  // namespace

void run_on_threads(int size, const std::function<void(detail::Crew&)>& work) {
  Post post;
  const auto run = [&](int member) {
    try {
      ThreadCrew crew(member, size, post);
      work(crew);
    } catch (...) {
      post.fail(std::current_exception());
    }
  };
  {
    std::vector<std::jthread> others;
    try {
      for (int member = 1; member < size; ++member) others.emplace_back(run, member);
      run(0);
    } catch (...) {
      post.fail(std::current_exception());
    }
  }
  if (post.failure) std::rethrow_exception(post.failure);
}

}  // namespace imgcache::app
