#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace imgcache::test {

/// A fresh folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "imgcache-test-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return (path_ / name).string(); }

 private:
  std::filesystem::path path_;
};

/// The path of a file of outside data, which is not part of the repository.
inline std::string shared_data(const std::string& name) {
  const char* root = std::getenv("IMGCACHE_SHARED");
  return std::string(root != nullptr ? root : "../shared") + "/data/" + name;
}

}  // namespace imgcache::test

#define SKIP_WITHOUT_SHARED_DATA()                               \
  if (!std::filesystem::exists(imgcache::test::shared_data(""))) \
  GTEST_SKIP() << "no outside data at " << imgcache::test::shared_data("")
