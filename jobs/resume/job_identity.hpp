#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/open_stack.hpp"
#include "run/settings.hpp"

namespace imgcache::jobs {

/// Tells apart files of one name, size and date in different folders.
std::uint64_t checksum_of_start(const std::string& path);

/// What must stay the same for a job to be resumed: its options, the size and date of each file it reads, and
/// which images are skipped. The files' folders do not count, so a project may move.
class JobIdentity {
 public:
  explicit JobIdentity(const Settings& settings);

  void add_input(const std::vector<std::string>& paths, const detail::Reader& reader);

  std::string packed() const;
  /// The first difference from a packed identity, for people. `version` is that of its checkpoint.
  std::optional<std::string> change_from(std::string_view earlier, int version) const;

 private:
  using Facts = std::map<std::string, std::string>;

  Facts options_;
  Facts files_;
  /// As version 1 has them, with whole paths.
  Facts given_options_;
  Facts dates_by_path_;
};

}  // namespace imgcache::jobs
