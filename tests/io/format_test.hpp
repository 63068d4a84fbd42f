#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <numeric>
#include <sstream>
#include <vector>

#include "io/format.hpp"
#include "support/files.hpp"

namespace imgcache::test {

using detail::open_reader;
using detail::open_writer;
using detail::Reader;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// 0, 1, 2 and so on.
template <class T = float>
std::vector<T> ramp(std::int64_t size) {
  std::vector<T> values(size);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

inline std::vector<float> read_range(const Reader& reader, std::int64_t first, std::int64_t count) {
  std::vector<float> pixels(count * reader.info().shape.size(), -777);
  reader.read(first, count, pixels.data());
  return pixels;
}

inline std::vector<float> read_all(const std::string& path, const OpenOptions& options = {}) {
  const auto reader = open_reader(path, options);
  return read_range(*reader, 0, reader->info().count);
}

inline void write_all(const std::string& path, Shape shape, const std::vector<float>& pixels,
                      const Header& header = {}) {
  const auto writer = open_writer(path);
  writer->append(shape, pixels.data(), std::vector(pixels.size() / shape.size(), header));
  writer->commit();
}

/// "5 of 4x3".
inline std::string extent_of(const std::string& path, const OpenOptions& options = {}) {
  const FileInfo info = imgcache::info(path, options);
  return std::to_string(info.count) + " of " + to_string(info.shape);
}

inline std::string bytes_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline std::string save(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

/// The message of the FileError that `work` throws.
template <class Work>
std::string failure_of(Work work) {
  try {
    work();
  } catch (const FileError& error) {
    return error.what();
  }
  return "no error";
}

inline std::string open_failure(const std::string& path) {
  return failure_of([&] { open_reader(path); });
}

class FormatTest : public testing::Test {
 protected:
  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  TemporaryFolder folder;
};

}  // namespace imgcache::test
