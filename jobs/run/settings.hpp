#pragma once

#include <fmt/core.h>

#include <imgcache/jobs/run.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace imgcache::jobs {

/// The options that shape a job's result, under the command's flags, as checkpoints and provenance have them.
struct Settings {
  void add(std::string flag, std::string value) { values.emplace_back(std::move(flag), std::move(value)); }
  void add_switch(std::string flag, bool given) {
    if (given) add(std::move(flag), "");
  }
  template <class Number>
  void add_number(std::string flag, const std::optional<Number>& number) {
    if (number) add(std::move(flag), fmt::format("{}", *number));
  }
  /// Those that all jobs have, but for --tiff-rows.
  void add_common(const RunOptions& options);

  std::vector<std::string> words() const;

  std::vector<std::pair<std::string, std::string>> values;
};

}  // namespace imgcache::jobs
