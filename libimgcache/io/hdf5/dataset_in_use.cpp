#include "io/hdf5/dataset_in_use.hpp"

#include <filesystem>
#include <list>
#include <mutex>

#include "core/forks.hpp"

namespace imgcache::detail {

struct DatasetInUse::Record {
  std::filesystem::path file;
  ObjectIdentity dataset;
  bool named;
};

namespace {

struct DatasetsInUse {
  ProcessMutex mutex;
  std::list<DatasetInUse::Record> records;
};

DatasetsInUse& datasets_in_use() {
  static auto* in_use = new DatasetsInUse;  // never destroyed, because a static stack may close later
  return *in_use;
}

std::filesystem::path real_path(const std::string& file) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(file, ignored);
}

}  // namespace

DatasetInUse::DatasetInUse(const std::string& file, ObjectIdentity dataset, bool named) {
  DatasetsInUse& in_use = datasets_in_use();
  std::list<Record> made = {{real_path(file), dataset, named}};
  const auto place = made.begin();
  {
    const std::lock_guard lock(in_use.mutex);
    in_use.records.splice(in_use.records.end(), made);
  }
  record_.reset(&*place, [&in_use, place](const Record* /*record*/) {
    const std::lock_guard lock(in_use.mutex);
    in_use.records.erase(place);
  });
}

bool DatasetInUse::covers(const std::string& file, ObjectIdentity dataset) {
  const std::filesystem::path path = real_path(file);
  const std::lock_guard lock(datasets_in_use().mutex);
  bool datasets_known = false;
  for (const Record& record : datasets_in_use().records) {
    if (record.dataset.first != dataset.first && record.file != path) continue;
    if (record.dataset.second == dataset.second) return true;
    datasets_known = true;
  }
  return !datasets_known && FileInUse::covers(file);
}

bool DatasetInUse::covers_whole(const std::string& file) {
  if (!FileInUse::covers(file)) return false;
  const std::filesystem::path path = real_path(file);
  const std::lock_guard lock(datasets_in_use().mutex);
  bool datasets_known = false;
  for (const Record& record : datasets_in_use().records) {
    if (record.file != path) continue;
    if (!record.named) return true;
    datasets_known = true;
  }
  return !datasets_known;
}

}  // namespace imgcache::detail
