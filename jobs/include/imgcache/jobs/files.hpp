#pragma once

#include <imgcache/device/device.hpp>
#include <imgcache/jobs/run.hpp>

// Jobs that describe, draw and copy, and so need no GPU. Several input files act as one stack.
// <imgcache/jobs/run.hpp> says what they throw.

namespace imgcache {

/// A dataset of a plain HDF5 file, or a broken link.
struct DatasetInfo {
  std::string name;
  std::vector<std::uint64_t> shape;  ///< the slowest axis first
  std::string type;                  ///< such as "float32", "bool" or "string"
  std::string problem;               ///< why a link cannot be followed; there is then no shape or type
};

/// "/particles  (5, 64, 64) float32", or the name and the problem.
std::string to_string(const DatasetInfo& dataset);

/// `imgcache info`.
struct InfoJob {
  std::vector<std::string> images{};
};
struct InfoSummary : JobSummary {
  /// Its count is that of RunOptions::images. Absent for an HDF5 file unless just one dataset could be meant.
  std::optional<FileInfo> info;
  std::vector<DatasetInfo> datasets;  ///< if the input is one whole file of plain HDF5
};
InfoSummary run(const InfoJob& job, const RunOptions& options = {});

/// `imgcache show`: a labelled contact sheet.
struct ShowJob {
  static constexpr std::int64_t most_images = 256;  ///< of more, the first are drawn

  std::vector<std::string> images{};
  std::string output{};  ///< a PNG file
};
JobSummary run(const ShowJob& job, const RunOptions& options = {});

/// `imgcache convert`.
struct ConvertJob {
  std::vector<std::string> images{};
  /// Its extension chooses the format. A STAR or LST file gets a stack beside it.
  std::string output{};
  /// Replaces only a file that convert wrote, unless WriteOptions::force is set.
  bool protect_output = false;
};
JobSummary run(const ConvertJob& job, const RunOptions& options = {});

/// The extensions that images can be written with, for people: ".hdf, .h5, ... or .tiff".
std::string image_extensions();

/// `imgcache devices`.
struct DevicesJob {};
struct DevicesSummary : JobSummary {
  std::vector<Device> devices;        ///< the best first
  std::vector<std::string> problems;  ///< why each other card cannot be used, or why there is none
};
DevicesSummary run(const DevicesJob& job, const RunOptions& options = {});

}  // namespace imgcache
