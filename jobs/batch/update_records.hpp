#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/addition.hpp"
#include "run/messages.hpp"

namespace imgcache::jobs {

/// Where a checksum of a dataset's pixels is kept, and for as long as what holds.
struct ChecksumKey {
  std::string output;  ///< whose record has it
  std::string file;    ///< of the dataset
  std::string state;   ///< of that, before it was opened
  std::string dataset;
};

/// What --update keeps in a hidden file beside an output: the fingerprint of results that cannot hold one,
/// and the checksums of inputs, which spare reading them while their file stays as it was. A record that is
/// lost or damaged costs only time. All paths are real ones, and any thread may call it.
class UpdateRecords {
 public:
  explicit UpdateRecords(Log& log) : log_(log) {}

  std::optional<std::uint32_t> checksum(const ChecksumKey& key);
  /// It is saved with the next change to that record.
  void learn(const ChecksumKey& key, std::uint32_t checksum);
  void save_all();

  /// Of a task's outputs that are not datasets, if all are still as that left them.
  std::optional<std::string> fingerprint(const std::vector<std::string>& outputs);
  void record(const std::vector<std::string>& outputs, const std::string& fingerprint);

  /// Keeps the checksums of a file's datasets valid as we add results to it.
  detail::AdditionWatcher watcher(const std::string& file);

 private:
  using Json = nlohmann::json;
  using Step = std::pair<std::string, std::string>;  ///< the states of a file before and after an addition

  const Json& load(const std::string& output);
  void save(const std::string& output, const std::optional<Step>& step, const Json& results = {});

  Log& log_;
  std::mutex mutex_;
  std::multimap<std::string, std::pair<ChecksumKey, std::uint32_t>> unsaved_;  ///< by output
  std::pair<std::string, Json> loaded_;  ///< the last one, as inputs come file by file
  bool has_warned_ = false;
};

}  // namespace imgcache::jobs
