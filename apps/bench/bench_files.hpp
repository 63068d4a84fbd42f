#pragma once

#include <functional>
#include <imgcache/jobs/watchdog.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/workloads.hpp"

namespace imgcache::app {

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

  /// Whether these are the pixels of whole images, from number `first` of any of the files on.
  bool holds(std::int64_t first, std::span<const float> pixels) const;

  const BenchSetting setting;

 private:
  std::string file(const std::string& name, const std::function<void(const std::string&)>& write);
  std::string stack(const std::string& name, std::int64_t count);

  std::optional<ScratchFolder> folder_;
  std::vector<float> particles_;  ///< which the files repeat
};

}  // namespace imgcache::app
