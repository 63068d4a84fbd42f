#pragma once

#include <cstddef>
#include <exception>
#include <span>

#include "io/file/descriptor.hpp"
#include "io/file/output_file.hpp"
#include "io/hdf5/api.hpp"

namespace imgcache::detail {

/// The bytes of an HDF5 file, for a driver of our own. HDF5's drivers cannot open a file without a name, and
/// HDF5 crashes at exit once a full disk has kept it from closing a file. So our driver hides a failed write.
class Hdf5Storage {
 public:
  explicit Hdf5Storage(std::string path) : path_(std::move(path)) {}
  virtual ~Hdf5Storage() = default;

  const std::string& path() const { return path_; }

  virtual std::int64_t initial_size() const = 0;
  /// Bytes that were never written read as zeros.
  virtual void read_at(std::int64_t offset, std::span<std::byte> bytes) const = 0;
  /// For what is not metadata.
  virtual void read_raw_data(std::int64_t offset, std::span<std::byte> bytes) { read_at(offset, bytes); }
  virtual void write_at(std::int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void resize(std::int64_t bytes) = 0;

  /// File access properties with which HDF5 finds these bytes under path(). Needs the lock.
  Hdf5Id access_properties();

  /// As with_hdf5(), but a failure of the storage is thrown in place of whatever followed from it.
  template <class Work>
  void run(Work&& work) {
    try {
      with_hdf5(path_, work);
    } catch (const Error&) {
      if (!failure_) throw;
    }
    if (failure_) std::rethrow_exception(failure_);
  }

  void keep_failure(const std::exception_ptr& failure) { failure_ = failure_ ? failure_ : failure; }
  bool has_failed() const { return failure_ != nullptr; }

 private:
  std::string path_;
  std::exception_ptr failure_;
  Hdf5Id driver_;
};

/// A file that is only read, with HDF5's changes to it kept in memory.
class Hdf5Draft final : public Hdf5Storage {
 public:
  struct Change {
    std::int64_t offset;
    std::vector<std::byte> bytes;
  };

  Hdf5Draft(std::string path, Descriptor file);

  const Descriptor& file() const { return file_; }
  /// In the order in which they are to be made.
  const std::vector<Change>& changes() const { return changes_; }
  std::int64_t final_size() const { return final_size_; }

  std::int64_t initial_size() const override { return initial_size_; }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override;
  void write_at(std::int64_t offset, std::span<const std::byte> bytes) override;
  void resize(std::int64_t bytes) override { final_size_ = bytes; }

 private:
  Descriptor file_;
  std::int64_t initial_size_;
  std::int64_t final_size_;
  std::vector<Change> changes_;
};

/// A new HDF5 file inside an OutputFile. Every HDF5 call on it is made inside run().
class Hdf5Output final : public Hdf5Storage {
 public:
  /// Only what HDF5 writes is overwritten in `file`. `format` is the oldest version that must read it.
  Hdf5Output(OutputFile& file, H5F_libver_t format);
  ~Hdf5Output() override { id_ = Hdf5Id(); }  // closing still writes

  hid_t id() const { return id_; }

  /// Completes the file, whose objects must have been closed.
  void close();

  std::int64_t initial_size() const override { return 0; }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    file_.read_at(offset, bytes);
  }
  void write_at(std::int64_t offset, std::span<const std::byte> bytes) override {
    file_.write_at(offset, bytes);
  }
  void resize(std::int64_t bytes) override { file_.resize(bytes); }

 private:
  OutputFile& file_;
  Hdf5Id id_;
};

}  // namespace imgcache::detail
