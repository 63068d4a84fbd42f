#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/open_stack.hpp"
#include "support/flags.hpp"

namespace imgcache::app {

/// What must stay the same for a job to be resumed: its options, the size and date of each file it reads, and
/// which images are skipped.
class JobIdentity {
 public:
  explicit JobIdentity(const Settings& settings);

  void add_input(const std::vector<std::string>& paths, const detail::Reader& reader);

  std::string packed() const;
  /// The first difference from a packed identity, for people.
  std::optional<std::string> change_from(std::string_view earlier) const;

 private:
  using Facts = std::map<std::string, std::string>;

  Facts options_;
  Facts files_;
};

}  // namespace imgcache::app
