#include "run/each_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "io/file/file_name.hpp"
#include "run/matching.hpp"

namespace imgcache::jobs {
namespace {

std::string fill_template(const std::string& text, const std::string& input) {
  const auto [file, part] = detail::split_file_name(input);
  const std::filesystem::path path = file;
  std::vector<std::string> names =
      detail::split_object_name(part.substr(0, part.size() - detail::slice_in(part).size()));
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

Task task_for(const std::string& input, const FileJob& job, const std::string& stats) {
  Task task{{{input}}, fill_template(stats, input)};
  for (const std::string& output : job.names.outputs)
    task.names.outputs.push_back(fill_template(output, input));
  return task;
}

std::vector<std::string> all_outputs(const FileJob& job, const Task& task) {
  std::vector<std::string> paths = task.names.outputs;
  std::ranges::move(job.other_outputs(task.names), std::back_inserter(paths));
  paths.push_back(task.stats);
  std::erase(paths, "");
  return paths;
}

void refuse_shared_places(const FileJob& job, const std::vector<Task>& tasks) {
  struct Use {
    const Task* task;
    std::string output;  ///< empty for the input
  };
  std::multimap<Place, Use> uses;  // in which a group comes just before what it holds
  for (const Task& task : tasks) {
    uses.emplace(place_of(task.names.inputs[0]), Use{&task, ""});
    for (const std::string& output : all_outputs(job, task))
      uses.emplace(place_of(output), Use{&task, output});
  }
  for (auto next = uses.begin(), one = next++; next != uses.end(); one = next++) {
    const auto& [place, a] = *one;
    const Use& b = next->second;
    if (std::ranges::mismatch(place, next->first).in1 != place.end()) continue;
    if (a.output.empty() != b.output.empty())
      throw FileError(a.output + b.output, "is an input, and would be overwritten");
    if (a.output.empty()) continue;
    if (a.task == b.task) throw UsageError(a.output + ": named for two outputs");
    throw UsageError(fmt::format("{}: would be the output of both {} and {}; tell them apart with {}",
                                 a.output, a.task->names.inputs[0], b.task->names.inputs[0],
                                 "{file}, {dir}, {stem}, {group} or {name}"));
  }
}

}  // namespace

std::vector<Task> plan_each(const FileJob& job, const std::string& stats, const std::string& producer) {
  require_input_names(job.names.inputs);
  std::vector<std::vector<std::string>> matches;
  std::vector<std::string> outputs;
  for (const std::string& name : job.names.inputs) {
    for (const std::string& match : matches.emplace_back(matches_of(name, true)))
      std::ranges::move(all_outputs(job, task_for(match, job, stats)), std::back_inserter(outputs));
  }
  const OwnOutputs own(outputs, producer);
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    drop_outputs(job.names.inputs[i], matches[i], own);
    for (const std::string& match : matches[i]) tasks.push_back(task_for(match, job, stats));
  }
  refuse_shared_places(job, tasks);
  return tasks;
}

}  // namespace imgcache::jobs
