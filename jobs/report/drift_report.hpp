#pragma once

#include <imgcache/processors/drift.hpp>

#include "run/run.hpp"
#include "run/time_series.hpp"

namespace imgcache::jobs {

/// The page of `register`, about one series: its path, and its mean before and after.
void write_drift_report(Run& run, detail::OutputFile& file, const Input& input, const TimeSeries& series,
                        std::span<const Drift> drift, const Image& before, const Image& after);

}  // namespace imgcache::jobs
