#include "core/collectives.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/packing.hpp"

namespace imgcache {

void Communicator::sum(std::span<std::int64_t> values) {
  if (size_ == 1) return;
  const auto packed = [&] {
    detail::Packer packer;
    packer.put(values);
    return packer.bytes;
  };
  const auto unpacked = [](const std::string& message) {
    return detail::Unpacker(message).take<std::vector<std::int64_t>>();
  };
  if (rank_ != 0) send(0, packed());
  for (int other = 1; rank_ == 0 && other < size_; ++other)
    std::ranges::transform(values, unpacked(receive(other)), values.begin(), std::plus());
  std::ranges::copy(unpacked(detail::broadcast(*this, rank_ == 0 ? packed() : "")), values.begin());
}

namespace detail {

std::string broadcast(Communicator& ranks, std::string message) {
  if (ranks.rank() != 0) return ranks.receive(0);
  for (int other = 1; other < ranks.size(); ++other) ranks.send(other, message);
  return message;
}

std::vector<std::string> gather(Communicator& ranks, std::string message) {
  std::vector<std::string> all;
  if (ranks.rank() != 0) {
    ranks.send(0, std::move(message));
    return all;
  }
  all.push_back(std::move(message));
  for (int other = 1; other < ranks.size(); ++other) all.push_back(ranks.receive(other));
  return all;
}

std::vector<std::string> all_gather(Communicator& ranks, std::string message) {
  Packer all;
  all.put(gather(ranks, std::move(message)));
  return Unpacker(broadcast(ranks, std::move(all.bytes))).take<std::vector<std::string>>();
}

void SingleRank::send(int /*to*/, std::string /*message*/) {
  throw Error("there is no other rank to send to");
}

std::string SingleRank::receive(int /*from*/) { throw Error("there is no other rank to receive from"); }

}  // namespace detail
}  // namespace imgcache
