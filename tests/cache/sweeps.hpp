#pragma once

#include <functional>
#include <imgcache/imgcache.hpp>
#include <string>
#include <vector>

namespace imgcache::test {

/// An empty name leaves the choice to the cache.
inline std::shared_ptr<EvictionPolicy> policy_named(const std::string& name) {
  return name.empty() ? nullptr : make_policy(name);
}

/// Sweeps data of twice the budget four times. Returns the share of it that each later sweep uploaded.
inline std::vector<double> later_upload_shares(const Cache& cache, const std::function<void()>& sweep) {
  std::vector<double> shares;
  sweep();
  while (shares.size() < 3) {
    const std::int64_t before = cache.counters().bytes_uploaded;
    sweep();
    shares.push_back(static_cast<double>(cache.counters().bytes_uploaded - before) /
                     static_cast<double>(2 * cache.gpu_memory()));
  }
  return shares;
}

constexpr double most_that_scan_uploads = 0.55;

}  // namespace imgcache::test
