#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace imgcache::detail {

/// One member's view of the threads or processes that share a job, each with a device. Member 0 leads.
/// All members make the same collective calls in the same order. By itself, this class is a crew of one.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  virtual ~Crew() = default;

  int member() const { return member_; }
  int size() const { return size_; }
  bool leads() const { return member_ == 0; }

  /// The same for members on one machine.
  virtual int machine() const { return 0; }
  /// Where this member runs, for people, if that is not this process.
  virtual std::string place() const { return {}; }
  /// Throws if the job cannot go on because another member has failed.
  virtual void check() const {}

  /// May wait until the message is received.
  virtual void send(int to, std::string message);
  virtual std::string receive(int from);

  // The collective calls.

  /// Every member gets the sums of all members' values.
  virtual void sum(std::span<std::int64_t> values);
  /// Every member gets the leader's message.
  std::string broadcast(std::string message);
  /// The leader gets all messages, in the members' order, and the others none.
  std::vector<std::string> gather(std::string message);
  /// Every member gets all messages.
  std::vector<std::string> exchange(std::string message);

 protected:
  Crew(int member, int size) : member_(member), size_(size) {}

 private:
  int member_ = 0;
  int size_ = 1;
};

}  // namespace imgcache::detail
