#pragma once

#include <functional>
#include <imgcache/processors/estimate_ctf.hpp>
#include <span>
#include <string>

#include "run/run.hpp"

namespace imgcache::jobs {

struct ReportedCtf {
  std::string name;
  std::optional<CtfEstimate> estimate;  ///< nothing if it could not be read
};

/// The page of the job ctf. It shows some of many micrographs, and asks `picture` for each of those.
void report_ctfs(Run& run, detail::OutputFile& file, const std::string& title,
                 std::span<const ReportedCtf> fits,
                 const std::function<std::optional<Image>(std::size_t)>& picture);

}  // namespace imgcache::jobs
