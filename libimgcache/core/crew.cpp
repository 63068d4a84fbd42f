#include "core/crew.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/packing.hpp"

namespace imgcache::detail {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides keep it
void Crew::send(int /*to*/, std::string /*message*/) { throw Error("a crew of one has nobody to send to"); }

std::string Crew::receive(int /*from*/) { throw Error("a crew of one has nobody to receive from"); }

void Crew::sum(std::span<std::int64_t> values) {
  if (size_ == 1) return;
  const auto packed = [&] {
    Packer packer;
    packer.put(values);
    return packer.bytes;
  };
  if (!leads()) send(0, packed());
  for (int other = 1; leads() && other < size_; ++other) {
    std::ranges::transform(values, Unpacker(receive(other)).take<std::vector<std::int64_t>>(), values.begin(),
                           std::plus());
  }
  std::ranges::copy(Unpacker(broadcast(leads() ? packed() : "")).take<std::vector<std::int64_t>>(),
                    values.begin());
}

std::string Crew::broadcast(std::string message) {
  if (!leads()) return receive(0);
  for (int other = 1; other < size_; ++other) send(other, message);
  return message;
}

std::vector<std::string> Crew::gather(std::string message) {
  std::vector<std::string> all;
  if (!leads()) {
    send(0, std::move(message));
    return all;
  }
  all.push_back(std::move(message));
  for (int other = 1; other < size_; ++other) all.push_back(receive(other));
  return all;
}

std::vector<std::string> Crew::exchange(std::string message) {
  Packer all;
  all.put(gather(std::move(message)));
  return Unpacker(broadcast(std::move(all.bytes))).take<std::vector<std::string>>();
}

}  // namespace imgcache::detail
