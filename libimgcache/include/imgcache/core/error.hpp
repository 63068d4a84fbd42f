#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

// What the library throws, besides std::bad_alloc. A failure on one of its own threads reaches the next call
// that needs the result.

namespace imgcache {

/// The base of all of the library's errors. A call that throws leaves every image as it was.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument that the operation cannot take: a wrong shape, range or option.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written. The message is "path: cause".
class FileError : public Error {
 public:
  FileError(const std::string& path, const std::string& cause, std::error_code code = {})
      : Error(path + ": " + cause), path_(path), cause_(cause), code_(code) {}
  /// The same failure in a longer message, such as one that starts with the list that names the file.
  FileError(const std::string& message, const FileError& failure)
      : Error(message), path_(failure.path_), cause_(failure.cause_), code_(failure.code_) {}

  std::string path() const { return path_.what(); }
  std::string cause() const { return cause_.what(); }
  /// The errno of the system call that failed. None did if the fault is in the file's content.
  std::error_code code() const { return code_; }

 private:
  std::runtime_error path_;  // strings that are copied without throwing, as an exception's must be
  std::runtime_error cause_;
  std::error_code code_;
};

/// The cache has no room even with everything unlocked evicted. The message says what was asked and locked.
class CacheFull : public Error {
 public:
  enum class Budget {
    device,  ///< its bytes or its slots
    host,
  };

  explicit CacheFull(const std::string& message, Budget budget = Budget::device)
      : Error(message), budget_(budget) {}

  /// Which one was too small.
  Budget budget() const { return budget_; }

 private:
  Budget budget_;
};

/// A guard stands in the way, and waiting for it could deadlock.
class Busy : public Error {
 public:
  using Error::Error;
};

/// A call to the device failed. The device remains usable unless this is a DeviceLost.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The device asked for does not exist, has no driver, or is not part of this build.
class DeviceUnavailable : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// The device has less free memory than the work needs.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Fatal: the process cannot use the device again, and pixels that were only there are gone.
class DeviceLost : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

}  // namespace imgcache
