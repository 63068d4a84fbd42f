#include "run/matching.hpp"

#include <algorithm>
#include <filesystem>

#include "core/collectives.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/output_format.hpp"
#include "io/patterns.hpp"
#include "io/signature.hpp"

namespace imgcache::jobs {

Place place_of(const std::string& path) {
  auto [file, dataset] = detail::split_file_name(path);
  dataset.resize(dataset.size() - detail::slice_in(dataset).size());
  if (dataset.empty() && detail::output_format_of(file) == detail::OutputFormat::hdf5)
    dataset = detail::default_dataset;
  Place place = detail::split_object_name(dataset);
  std::error_code unresolved;  // opening the file reports the cause
  const std::string real = std::filesystem::weakly_canonical(std::filesystem::absolute(file), unresolved);
  place.insert(place.begin(), unresolved ? file : real);
  return place;
}

OwnOutputs::OwnOutputs(const std::vector<std::string>& paths, std::string producer)
    : producer_(std::move(producer)) {
  for (const std::string& path : paths) {
    if (!path.empty()) places_.insert(place_of(path));
  }
}

bool OwnOutputs::include(const std::string& match) const {
  auto [file, dataset] = detail::split_file_name(match);
  const Place place = place_of(match);
  const auto first_in_file = places_.lower_bound({place[0]});
  if (first_in_file == places_.end() || first_in_file->front() != place[0]) return false;
  const auto format = detail::output_format_of(file);
  if (format != detail::OutputFormat::hdf5) {
    const std::string extension = detail::lower_case_extension(file);
    const bool has_signature = format || extension == ".star" || extension == ".lst";
    return !has_signature || detail::is_signed_by(detail::read_signature(file), producer_);
  }
  dataset.resize(dataset.size() - detail::slice_in(dataset).size());
  if (!dataset.empty()) return include_dataset(file + ':' + dataset);
  try {
    const std::vector<detail::DatasetEntry> datasets = detail::list_datasets(file);
    for (const detail::DatasetEntry& entry : datasets) {
      if (!include_dataset(file + ':' + entry.name)) return false;
    }
    return !datasets.empty();
  } catch (const FileError&) {
    return false;  // opening it tells the cause
  }
}

bool OwnOutputs::include_dataset(const std::string& path) const {
  return places_.contains(place_of(path)) && detail::is_signed_by(detail::read_signature(path), producer_);
}

std::vector<std::string> matches_of(const std::string& name, bool keeps_unreadable) {
  if (!detail::has_wildcards(name)) return {name};
  std::vector<std::string> matches = detail::match_pattern(name, keeps_unreadable);
  if (matches.empty()) throw FileError(name, "matches no file or dataset");
  return matches;
}

void drop_outputs(const std::string& name, std::vector<std::string>& matches, const OwnOutputs& outputs) {
  if (matches == std::vector{name}) return;
  std::erase_if(matches, [&](const std::string& match) { return outputs.include(match); });
  if (matches.empty()) throw FileError(name, "matches only this job's own outputs");
}

std::vector<std::string> match_inputs(Run& run, const std::vector<std::string>& names,
                                      std::vector<std::string> outputs, bool refuses_outputs) {
  if (std::ranges::none_of(names, detail::has_wildcards)) return names;
  outputs.push_back(run.options().stats);
  const OwnOutputs own(outputs, run.options().write.producer);
  // One rank looks, as files may come and go meanwhile.
  std::string joined;
  for (const std::string& name : run.is_root() ? names : std::vector<std::string>()) {
    std::vector<std::string> matches = matches_of(name, run.options().open.skip_bad);
    for (const std::string& match : matches) {
      if (!refuses_outputs || match == name || !own.include(match)) continue;
      throw FileError(match,
                      "matches " + name + ", and is an output too; --force replaces it without reading it");
    }
    drop_outputs(name, matches, own);
    for (const std::string& match : matches) joined += match + '\0';
  }
  joined = detail::broadcast(run.ranks(), std::move(joined));
  std::vector<std::string> inputs;
  for (std::size_t start = 0; start < joined.size(); start += inputs.back().size() + 1)
    inputs.emplace_back(&joined[start]);
  return inputs;
}

}  // namespace imgcache::jobs
