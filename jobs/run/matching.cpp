#include "run/matching.hpp"

#include <algorithm>

#include "core/collectives.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/lists/listed_paths.hpp"
#include "io/output_format.hpp"
#include "io/patterns.hpp"
#include "io/signature.hpp"

namespace imgcache::jobs {
namespace {

class OwnOutputs {
 public:
  OwnOutputs(std::vector<std::string> paths, std::string producer)
      : paths_(std::move(paths)), producer_(std::move(producer)) {}

  /// Images that something else wrote stay an input, and so are not overwritten.
  bool include(const std::string& match) const {
    std::vector<std::string> here;
    std::ranges::copy_if(paths_, std::back_inserter(here),
                         [&](const std::string& path) { return detail::is_same_file(path, match); });
    if (here.empty()) return false;
    const detail::FileName name = detail::split_file_name(match);
    if (detail::output_format_of(name.file) != detail::OutputFormat::hdf5) {
      const std::string extension = detail::lower_case_extension(name.file);
      const bool is_signed =
          detail::output_format_of(name.file) || extension == ".star" || extension == ".lst";
      return !is_signed || is_ours(name.file);
    }
    const auto is_output = [&](const std::string& dataset) {
      return is_ours(name.file + ':' + dataset) && std::ranges::any_of(here, [&](const std::string& path) {
               const std::string named = detail::split_file_name(path).dataset;
               return detail::split_object_name(named.empty() ? detail::default_dataset : named) ==
                      detail::split_object_name(dataset);
             });
    };
    const std::string dataset =
        name.dataset.substr(0, name.dataset.size() - detail::slice_in(name.dataset).size());
    if (!dataset.empty()) return is_output(dataset);
    const std::vector<detail::DatasetEntry> datasets = detail::list_datasets(name.file);
    return !datasets.empty() && std::ranges::all_of(datasets, is_output, &detail::DatasetEntry::name);
  }

 private:
  bool is_ours(const std::string& path) const {
    return detail::is_signed_by(detail::read_signature(path), producer_);
  }

  std::vector<std::string> paths_;
  std::string producer_;
};

std::vector<std::string> matches_of(const std::string& name, const OwnOutputs& outputs) {
  if (!detail::has_wildcards(name)) return {name};
  std::vector<std::string> matches = detail::match_pattern(name);
  if (matches.empty()) throw FileError(name, "matches no file or dataset");
  if (matches == std::vector{name}) return matches;
  std::erase_if(matches, [&](const std::string& match) { return outputs.include(match); });
  if (matches.empty()) throw FileError(name, "matches only this job's own outputs");
  return matches;
}

}  // namespace

std::vector<std::string> match_inputs(Run& run, const std::vector<std::string>& names,
                                      std::vector<std::string> outputs) {
  if (std::ranges::none_of(names, detail::has_wildcards)) return names;
  outputs.push_back(run.options().stats);
  const OwnOutputs own(std::move(outputs), run.options().write.producer);
  // One rank looks, as files may come and go meanwhile.
  std::string joined;
  for (const std::string& name : run.is_root() ? names : std::vector<std::string>()) {
    for (const std::string& match : matches_of(name, own)) joined += match + '\0';
  }
  joined = detail::broadcast(run.ranks(), std::move(joined));
  std::vector<std::string> inputs;
  for (std::size_t start = 0; start < joined.size(); start += inputs.back().size() + 1)
    inputs.emplace_back(&joined[start]);
  return inputs;
}

}  // namespace imgcache::jobs
