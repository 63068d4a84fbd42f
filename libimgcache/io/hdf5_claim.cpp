#include "io/hdf5_claim.hpp"

#include <filesystem>
#include <list>
#include <mutex>

#include "core/forks.hpp"

namespace imgcache::detail {

struct DatasetClaim::Record {
  std::filesystem::path file;
  ObjectIdentity dataset;
  bool named;
};

namespace {

struct DatasetClaims {
  ProcessMutex mutex;
  std::list<DatasetClaim::Record> records;
};

DatasetClaims& dataset_claims() {
  static auto* claims = new DatasetClaims;  // never destroyed, because a static stack may close later
  return *claims;
}

std::filesystem::path real_path(const std::string& file) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(file, ignored);
}

}  // namespace

DatasetClaim::DatasetClaim(const std::string& file, ObjectIdentity dataset, bool named) {
  DatasetClaims& claims = dataset_claims();
  std::list<Record> made = {{real_path(file), dataset, named}};
  const auto place = made.begin();
  {
    const std::lock_guard lock(claims.mutex);
    claims.records.splice(claims.records.end(), made);
  }
  record_.reset(&*place, [&claims, place](const Record* /*record*/) {
    const std::lock_guard lock(claims.mutex);
    claims.records.erase(place);
  });
}

bool DatasetClaim::covers(const std::string& file, ObjectIdentity dataset) {
  const std::filesystem::path path = real_path(file);
  const std::lock_guard lock(dataset_claims().mutex);
  bool datasets_known = false;
  for (const Record& record : dataset_claims().records) {
    if (record.dataset.first != dataset.first && record.file != path) continue;
    if (record.dataset.second == dataset.second) return true;
    datasets_known = true;
  }
  return !datasets_known && InputClaim::covers(file);
}

bool DatasetClaim::covers_whole(const std::string& file) {
  if (!InputClaim::covers(file)) return false;
  const std::filesystem::path path = real_path(file);
  const std::lock_guard lock(dataset_claims().mutex);
  bool datasets_known = false;
  for (const Record& record : dataset_claims().records) {
    if (record.file != path) continue;
    if (!record.named) return true;
    datasets_known = true;
  }
  return !datasets_known;
}

}  // namespace imgcache::detail
