#pragma once

#include <cstdint>
#include <imgcache/image/stack.hpp>
#include <imgcache/io/file_info.hpp>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

// EMAN HDF, plain HDF5 (also as "file.h5:/dataset"), MRC, SPIDER and TIFF. RELION's STAR files, cryoSPARC's
// .cs files and EMAN's lists are read as stacks of the images that they name. Everything here throws
// FileError, which names the file and the cause. Any thread may open files; a StackWriter is for one at a
// time.

namespace imgcache {

namespace detail {
class Writer;
}  // namespace detail

/// A lazy view of a file: only the header is read now, or a list and the headers of its stacks. The name of
/// a dataset, or of a TIFF or MRC file, may end in one of NumPy's slices, as in "cells.tif[::2, 1]".
/// The cache's `log` gets what had to be assumed, and what `skip_bad` skips, now or when reading shows it.
Stack open_stack(Cache& cache, const std::string& path, const OpenOptions& options = {});

/// Several files of any formats, whose images have one shape, as one stack.
Stack open_stack(Cache& cache, const std::vector<std::string>& paths, const OpenOptions& options = {});
/// Without this, {"a.mrcs", "b.mrcs"} could also be one string.
Stack open_stack(Cache& cache, std::initializer_list<std::string> paths, const OpenOptions& options = {});

/// Writes real images batch by batch, on a thread of its own. The file appears under its name at commit();
/// until then, or without it, an earlier file of that name stays. A file that an open stack reads is refused.
class StackWriter {
 public:
  /// The extension chooses the format. Fails at once if the file cannot be made.
  explicit StackWriter(const std::string& path, const WriteOptions& options = {});
  StackWriter(StackWriter&&) noexcept;
  StackWriter& operator=(StackWriter&&) noexcept;
  ~StackWriter();

  /// Those of all images to come, which plain HDF5 and TIFF keep if the count fits them in the end. By
  /// default, those of the first stack that is added. Throws InvalidArgument once an image was added.
  void set_axes(const std::vector<Axis>& axes);
  /// Adds real images of the shape of those before, or throws InvalidArgument. They may be changed or dropped
  /// as soon as this returns.
  void append(const Stack& images);
  /// How many images were added.
  std::int64_t size() const;
  /// Waits until all images so far are written, and reports a failure.
  void flush();
  /// Finishes the file, which needs at least one image, and gives it its name. Nothing can be added after.
  void commit();

 private:
  friend struct detail::Internals;
  StackWriter(std::unique_ptr<detail::Writer> file, const std::string& path);
  class Worker;
  std::unique_ptr<Worker> worker_;
};

/// Writes a whole stack, or one image.
void write_stack(const Stack& images, const std::string& path, const WriteOptions& options = {});

}  // namespace imgcache
