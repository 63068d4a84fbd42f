#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cache/source.hpp"

namespace imgcache::detail {

/// The disk tier: one file without a name, which the system removes however the process ends.
/// Safe to use from any thread. All failures are FileErrors.
class SpillFile : public std::enable_shared_from_this<SpillFile> {
 public:
  /// Room for some images, each with its checksum. The room is given back when this dies.
  class Extent : public Source {
   public:
    Extent(std::shared_ptr<SpillFile> file, std::int64_t count, std::int64_t image_pixels, Encoding encoding);
    Extent(const Extent&) = delete;
    Extent& operator=(const Extent&) = delete;
    ~Extent() override;

    Encoding encoding() const override { return encoding_; }
    void write(std::int64_t first, std::int64_t count, const std::byte* pixels);
    void read(std::int64_t first, std::int64_t count, std::byte* pixels) const override;

   private:
    std::int64_t bytes() const { return image_bytes_ * std::ssize(checksums_); }
    std::uint32_t checksum(const std::byte* pixels, std::int64_t image) const;

    std::shared_ptr<SpillFile> file_;
    Encoding encoding_;
    std::int64_t image_bytes_;
    std::vector<std::uint32_t> checksums_;
    std::int64_t offset_;
  };

  /// An empty name is the default folder, where the file is made only when it is needed.
  explicit SpillFile(const std::string& folder);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

 private:
  void open();
  std::int64_t take(std::int64_t bytes);
  void give_back(std::int64_t offset, std::int64_t bytes) noexcept;
  [[noreturn]] void fail(const std::string& what, int error) const;

  std::string folder_;
  std::mutex mutex_;
  int descriptor_ = -1;
  std::int64_t end_ = 0;
  std::multimap<std::int64_t, std::int64_t> holes_;  ///< offsets, by size
};

}  // namespace imgcache::detail
