#pragma once

#include <functional>
#include <imgcache/jobs/watchdog.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/workloads.hpp"

namespace imgcache::app {

/// A cache with a context, for one workload.
struct OwnCache {
  explicit OwnCache(const BenchSetting& setting, std::optional<std::int64_t> gpu_memory = {},
                    std::optional<std::int64_t> host_memory = {})
      : cache({.device = setting.device,
               .gpu_memory = gpu_memory,
               .host_memory = host_memory,
               .threads = setting.threads}) {}

  /// Brings each batch onto the device, in the type in which it is kept.
  void sweep(const Stack& images) {
    images.for_each_batch([&](const Stack& batch, std::int64_t /*first*/) {
      context.acquire(read_gpu_stored(batch)).release();
    });
  }

  Cache cache;
  Context context{cache};
};

/// Files of simulated particles in a temporary folder. Each is written when it is first asked for, and so is
/// in the page cache.
class BenchFiles {
 public:
  static constexpr Shape shape{128, 128};

  explicit BenchFiles(BenchSetting its_setting) : setting(std::move(its_setting)) {}

  // Twice the setting's count of images.
  std::string mrc();
  std::string hdf5();
  /// Names the images of mrc().
  std::string star();

  /// As many images as the count.
  std::string eman();
  /// A quarter as many, as the dataset /images of plain HDF5, each a shuffled and deflated chunk.
  std::string deflated();

  /// Twice the count of images, as MRC of uint8 with the few counts of an electron counter.
  std::string counts();
  /// Such counts as a TIFF movie in strips, whose frames each hold up to 1024 images one after another. There
  /// are about twice as many images as the count. `compression` is libtiff's number.
  std::string movie(int compression);

  /// Whether these are the pixels of whole images, from number `first` of any of the files on.
  bool holds(std::int64_t first, std::span<const float> pixels) const;
  bool holds(std::int64_t first, std::span<const std::uint8_t> pixels) const;

  const BenchSetting setting;

 private:
  std::string file(const std::string& name, const std::function<void(const std::string&)>& write);
  std::string stack(const std::string& name, std::int64_t count, PixelType type = PixelType::float32);

  std::optional<ScratchFolder> folder_;
  std::vector<float> particles_;  ///< which the files repeat
  std::vector<std::uint8_t> counts_;
};

}  // namespace imgcache::app
