#pragma once

#include <imgcache/io/file_info.hpp>
#include <set>
#include <string>
#include <vector>

#include "io/patterns.hpp"
#include "outputs/place.hpp"

namespace imgcache::jobs {

/// The names of a job's outputs, for what an earlier run of its subcommand has left under them.
class OwnOutputs {
 public:
  OwnOutputs(const std::vector<std::string>& paths, std::string producer);

  /// Images that something else wrote stay an input, and so are not overwritten.
  bool include(const std::string& match) const;

 private:
  bool include_dataset(const std::string& path) const;

  std::set<Place> places_;
  std::string producer_;
};

/// What a name matches, which is itself unless it is a pattern. No match is a FileError.
std::vector<std::string> matches_of(const std::string& name, bool keeps_unreadable = false);
std::vector<std::string> matches_of(const std::string& name, detail::Unreadable* unreadable);
/// Takes the outputs from the matches of `name`, unless that is no pattern. None left is a FileError.
void drop_outputs(const std::string& name, std::vector<std::string>& matches, const OwnOutputs& outputs);

/// The names, with each pattern's matches in its place, less the outputs. With `refuses_outputs`, a match
/// that is an output is a FileError instead.
std::vector<std::string> match_inputs(const std::vector<std::string>& names, bool keeps_unreadable,
                                      const OwnOutputs& outputs = {{}, ""}, bool refuses_outputs = false);

/// The one match of a job's references.
std::string references_in(const std::string& name);
OpenOptions for_references(OpenOptions options);

}  // namespace imgcache::jobs
