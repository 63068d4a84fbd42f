#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/io/files.hpp>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/leftovers.hpp"
#include "io/file/input_file.hpp"
#include "io/file/output_file.hpp"
#include "outputs/place.hpp"
#include "run/messages.hpp"
#include "tables/hdf5_table.hpp"

namespace imgcache::jobs {

/// How many images to hand to a writer at a time, where no cache has cut them into batches.
std::int64_t images_per_step(Shape shape);

/// Whether the header has these columns, and after them only those that say where images come from, or that
/// judge classes.
bool has_columns(const detail::InputFile& file, std::string_view columns);

using DatasetTaker = std::function<void(std::vector<detail::StagedDataset>)>;
/// Adds them to their files, with one copy of each. `watch` gives the watcher of a file.
void add_now(std::vector<detail::StagedDataset> datasets,
             const std::function<detail::AdditionWatcher(const std::string& file)>& watch = {});

/// A run's output files, none of which appears before its commit. Two of one name are a UsageError, but
/// several may be datasets of one HDF5 file.
class Outputs {
 public:
  /// `before_opening` is called before each file or folder is made.
  Outputs(WriteOptions options, Log& log, std::function<void()> before_opening)
      : options_(std::move(options)), log_(log), before_opening_(std::move(before_opening)) {}
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  ~Outputs();

  /// For stacks that are opened from now on.
  void set_type(PixelType type) { options_.type = type; }
  /// Makes a folder, and those above it. Without a commit, those that are new and empty are removed again.
  void folder(const std::string& path);
  /// For a file that no output option names, before it is opened. Unless this subcommand wrote it, it is then
  /// replaced only with --force. A CSV is known by its `columns`. Returns the path.
  std::string protect(const std::string& path, std::string_view columns = {});
  /// Has the commit remove an earlier run's file, which no new one replaces.
  void retire(const std::string& path) { retired_.push_back(path); }
  /// `axes` are those of the input, if there is to be an image for each of its own.
  StackWriter& stack(const std::string& path, const std::vector<Axis>& axes = {});
  detail::OutputFile& text(const std::string& path);
  /// As text(), but it may be a dataset too, which is given as CSV.
  detail::TextOutput& table(const std::string& path);
  /// As table(), but it may be STAR or LST too.
  detail::TextOutput& poses(const std::string& path);
  /// A picture or a page. Its name must have this extension, or none, as /dev/stdout.
  detail::OutputFile& document(const std::string& path, const std::string& extension);

  /// Waits for the stacks, which are downloaded and written in the background.
  void flush_stacks();
  /// No file takes its name until all are written. The datasets go first, to `take`, as adding to a file
  /// needs most room.
  void commit(const DatasetTaker& take);

 private:
  void reserve(const std::string& path);
  void refuse_foreign_file(const std::string& path) const;

  WriteOptions options_;
  Log& log_;
  std::function<void()> before_opening_;
  std::map<std::string, std::string> protected_;  ///< paths, and the columns of those that are CSV
  std::vector<std::string> new_folders_;          ///< the innermost first
  std::list<detail::Leftover> leftovers_;         ///< the same
  std::vector<std::string> retired_;
  std::vector<Place> reserved_;
  std::vector<detail::StagedDataset> staged_;
  std::list<std::pair<std::string, StackWriter>> stacks_;  ///< with their paths
  std::list<detail::OutputFile> texts_;
  std::list<detail::Hdf5TableOutput> datasets_;
};

}  // namespace imgcache::jobs
