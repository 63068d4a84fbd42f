#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace imgcache::detail {

/// A file that appears under its name only when complete. All failures are FileErrors.
class OutputFile {
 public:
  /// Fails at once if the file cannot be made, or if a Reader in this process has it open.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Without a commit(), leaves nothing behind and an earlier file of that name as it was.
  ~OutputFile();

  void append(std::string_view bytes);
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache::detail
