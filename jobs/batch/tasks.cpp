#include "batch/tasks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "io/file/file_name.hpp"
#include "io/output_format.hpp"
#include "run/matching.hpp"
#include "run/quoting.hpp"

namespace imgcache::jobs {
namespace {

std::string fill_template(const std::string& text, const std::string& input) {
  const auto [file, part] = detail::split_file_name(input);
  const std::filesystem::path path = file;
  std::vector<std::string> names = detail::split_object_name(detail::without_slice(part));
  if (names.empty()) names.push_back(path.stem());
  std::string group;
  for (std::size_t i = 0; i + 1 < names.size(); ++i) group += '/' + names[i];
  try {
    return fmt::format(fmt::runtime(text), fmt::arg("file", file),
                       fmt::arg("dir", path.has_parent_path() ? path.parent_path().string() : "."),
                       fmt::arg("stem", path.stem().string()), fmt::arg("group", group),
                       fmt::arg("name", names.back()));
  } catch (const fmt::format_error&) {
    throw UsageError(text +
                     ": a template has {file}, {dir}, {stem}, {group} or {name}, and {{ or }} for a brace");
  }
}

void refuse_shared_places(const FileJob& job, const std::vector<Task>& tasks, const std::string& stats) {
  struct Use {
    const Task* task;
    std::string output;  ///< empty for the input
  };
  std::multimap<Place, Use> uses;  // in which a group comes just before what it holds
  for (const Task& task : tasks) {
    uses.emplace(place_of(task.names.inputs[0]), Use{&task, ""});
    for (const std::string& output : task.all_outputs(job))
      uses.emplace(place_of(output), Use{&task, output});
  }
  if (!stats.empty()) uses.emplace(place_of(stats), Use{nullptr, stats});
  for (auto next = uses.begin(), one = next++; next != uses.end(); one = next++) {
    const auto& [place, a] = *one;
    const Use& b = next->second;
    if (!overlap(place, next->first)) continue;
    if (a.output.empty() != b.output.empty())
      throw FileError(a.output + b.output, "is an input, and would be overwritten");
    if (a.output.empty()) continue;
    if (a.task == b.task || a.task == nullptr || b.task == nullptr)
      throw UsageError(a.output + ": named for two outputs");
    throw UsageError(fmt::format("{}: would be the output of both {} and {}; tell them apart with {}",
                                 a.output, a.task->names.inputs[0], b.task->names.inputs[0],
                                 "{file}, {dir}, {stem}, {group} or {name}"));
  }
}

}  // namespace

Task::Task(const FileJob& job, JobNames own)
    : names(std::move(own)), input_file(place_of(names.inputs[0])[0]) {
  for (const std::string& output : all_outputs(job)) {
    const bool is_dataset = detail::output_format_of(output) == detail::OutputFormat::hdf5;
    (is_dataset ? dataset_files : plain_outputs).push_back(place_of(output)[0]);
  }
}

std::vector<std::string> Task::named_outputs() const {
  std::vector<std::string> paths = names.outputs;
  std::erase(paths, "");
  return paths;
}

std::vector<std::string> Task::all_outputs(const FileJob& job) const {
  std::vector<std::string> paths = names.outputs;
  if (job.other_outputs) std::ranges::move(job.other_outputs(names), std::back_inserter(paths));
  std::erase(paths, "");
  return paths;
}

detail::Provenance Task::provenance(const std::string& name, const FileJob& job) const {
  std::vector<std::string> inputs = names.inputs;
  inputs.insert(inputs.end(), {job.references, job.table});
  std::erase(inputs, "");
  std::vector<std::string> words = {"imgcache", name};
  std::ranges::copy(inputs, std::back_inserter(words));
  for (std::size_t i = 0; i < names.outputs.size(); ++i) {
    if (!names.outputs[i].empty()) words.insert(words.end(), {job.output_flags[i], names.outputs[i]});
  }
  std::ranges::move(job.settings.words(), std::back_inserter(words));
  return {shell_words(words), std::move(inputs)};
}

Task plan_whole(const JobKind& kind, const RunOptions& options, const FileJob& job) {
  std::vector<std::string> outputs = Task(job, job.names).all_outputs(job);
  outputs.push_back(options.stats);
  return {job,
          {match_inputs(job.names.inputs, options.open.skip_bad, OwnOutputs(outputs, kind.name),
                        kind.imports && !options.write.force),
           job.names.outputs}};
}

Task task_for(const FileJob& job, const std::string& input) {
  JobNames names{{input}};
  for (const std::string& output : job.names.outputs) names.outputs.push_back(fill_template(output, input));
  return {job, std::move(names)};
}

std::vector<Task> plan_each(const JobKind& kind, const RunOptions& options, const FileJob& job) {
  std::vector<std::vector<std::string>> matches;
  std::map<std::string, Task> by_input;
  std::vector<std::string> outputs = {options.stats};
  for (const std::string& name : job.names.inputs) {
    for (const std::string& match : matches.emplace_back(matches_of(name, true))) {
      const Task& task = by_input.emplace(match, task_for(job, match)).first->second;
      std::ranges::move(task.all_outputs(job), std::back_inserter(outputs));
    }
  }
  const OwnOutputs own(outputs, kind.name);
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    drop_outputs(job.names.inputs[i], matches[i], own);
    // An input that two patterns match counts once.
    for (const std::string& match : matches[i]) {
      if (auto found = by_input.extract(match)) tasks.push_back(std::move(found.mapped()));
    }
  }
  refuse_shared_places(job, tasks, options.stats);
  return tasks;
}

}  // namespace imgcache::jobs
