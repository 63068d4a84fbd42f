#pragma once

#include <imgcache/core/communicator.hpp>
#include <string>
#include <vector>

// All ranks make the same calls in the same order.

namespace imgcache::detail {

/// Every rank gets the message of rank 0.
std::string broadcast(Communicator& ranks, std::string message);
inline std::int64_t broadcast(Communicator& ranks, std::int64_t value) {
  return std::stoll(broadcast(ranks, std::to_string(value)));
}
/// Rank 0 gets all messages, in the ranks' order, and the others none.
std::vector<std::string> gather(Communicator& ranks, std::string message);
/// Every rank gets all messages.
std::vector<std::string> all_gather(Communicator& ranks, std::string message);

/// For work that is not shared.
class SingleRank final : public Communicator {
 public:
  SingleRank() : Communicator(0, 1) {}

  void send(int to, std::string message) override;
  std::string receive(int from) override;
};

}  // namespace imgcache::detail
