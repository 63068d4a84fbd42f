#include "run/matching.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file/file_name.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/output_format.hpp"
#include "io/signature.hpp"
#include "run/input.hpp"

namespace imgcache::jobs {

OwnOutputs::OwnOutputs(const std::vector<std::string>& paths, std::string producer)
    : producer_(std::move(producer)) {
  for (const std::string& path : paths) {
    if (!path.empty()) places_.insert(place_of(path));
  }
}

bool OwnOutputs::include(const std::string& match) const {
  const auto [file, part] = detail::split_file_name(match);
  const Place place = place_of(match);
  const auto first_in_file = places_.lower_bound({place[0]});
  if (first_in_file == places_.end() || first_in_file->front() != place[0]) return false;
  const auto format = detail::output_format_of(file);
  if (format != detail::OutputFormat::hdf5) {
    const std::string extension = detail::lower_case_extension(file);
    const bool has_signature = format || extension == ".star" || extension == ".lst";
    return !has_signature || detail::is_signed_by(detail::read_signature(file), producer_);
  }
  if (const std::string dataset = detail::without_slice(part); !dataset.empty())
    return include_dataset(file + ':' + dataset);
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
  detail::Unreadable ignored;
  return matches_of(name, keeps_unreadable ? &ignored : nullptr);
}

std::vector<std::string> matches_of(const std::string& name, detail::Unreadable* unreadable) {
  if (!detail::has_wildcards(name)) return {name};
  std::vector<std::string> matches = detail::match_pattern(name, unreadable);
  if (matches.empty()) throw FileError(name, "matches no file or dataset");
  return matches;
}

void drop_outputs(const std::string& name, std::vector<std::string>& matches, const OwnOutputs& outputs) {
  if (matches == std::vector{name}) return;
  std::erase_if(matches, [&](const std::string& match) { return outputs.include(match); });
  if (matches.empty()) throw FileError(name, "matches only this job's own outputs");
}

std::vector<std::string> match_inputs(const std::vector<std::string>& names, bool keeps_unreadable,
                                      const OwnOutputs& outputs, bool refuses_outputs) {
  std::vector<std::string> inputs;
  for (const std::string& name : names) {
    std::vector<std::string> matches = matches_of(name, keeps_unreadable);
    if (!refuses_outputs) drop_outputs(name, matches, outputs);
    for (const std::string& match : matches) {
      if (refuses_outputs && match != name && outputs.include(match))
        throw FileError(match,
                        "matches " + name + ", and is an output too; --force replaces it without reading it");
      inputs.push_back(match);
    }
  }
  return inputs;
}

std::string references_in(const std::string& name) {
  require_input_names({name});
  const std::vector<std::string> matches = matches_of(name);
  if (matches.size() > 1)
    throw FileError(name, fmt::format("has {} matches, but the references must be in one", matches.size()));
  return matches[0];
}

OpenOptions for_references(OpenOptions options) {
  options.axes_if_untold = true;
  return options;
}

}  // namespace imgcache::jobs
