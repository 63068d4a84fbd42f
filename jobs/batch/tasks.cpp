#include "batch/tasks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <imgcache/core/interruption.hpp>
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

JobNames names_for(const FileJob& job, const std::string& input) {
  JobNames names{{input}};
  for (const std::string& output : job.names.outputs) {
    if (names.outputs.emplace_back(fill_template(output, input)).empty() && !output.empty())
      throw UsageError(fmt::format("{}: gives no name for {}", output, input));
  }
  const std::string& table = job.names.table;
  std::error_code absent;
  names.table = std::filesystem::exists(table, absent) ? table : fill_template(table, input);
  return names;
}

/// With the files beside and within them.
std::vector<std::string> outputs_of(const FileJob& job, const JobNames& names) {
  std::vector<std::string> paths = names.outputs;
  if (job.other_outputs) std::ranges::move(job.other_outputs(names), std::back_inserter(paths));
  std::erase(paths, "");
  return paths;
}

void refuse_shared_places(const FileJob& job, const std::vector<Task>& tasks, const std::string& stats) {
  struct Use {
    const Task* task;
    std::string output;  ///< empty for the input
  };
  std::multimap<Place, Use> uses;  // in which a group comes just before what it holds
  for (const Task& task : tasks) {
    if (task.unreadable) continue;
    uses.emplace(place_of(task.names.inputs[0]), Use{&task, ""});
    for (const std::string& output : outputs_of(job, task.names))
      uses.emplace(place_of(output), Use{&task, output});
  }
  if (!stats.empty()) uses.emplace(place_of(stats), Use{nullptr, stats});
  if (uses.empty()) return;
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
  for (const std::string& output : outputs_of(job, names)) {
    if (output.ends_with(".checkpoint") && std::ranges::count(names.outputs, output) == 0) continue;
    const bool is_dataset = detail::output_format_of(output) == detail::OutputFormat::hdf5;
    (is_dataset ? dataset_files : plain_outputs).push_back(place_of(output)[0]);
  }
}

std::vector<std::string> Task::named_outputs() const {
  std::vector<std::string> paths = names.outputs;
  std::erase(paths, "");
  return paths;
}

detail::Provenance Task::provenance(const std::string& name, const FileJob& job) const {
  std::vector<std::string> inputs = names.inputs;
  inputs.insert(inputs.end(), {job.references, names.table});
  std::erase(inputs, "");
  std::vector<std::string> words = {"imgcache", name};
  const auto as_path = [](const std::string& path) { return path.starts_with('-') ? "./" + path : path; };
  std::ranges::transform(inputs, std::back_inserter(words), as_path);
  for (std::size_t i = 0; i < names.outputs.size(); ++i) {
    if (!names.outputs[i].empty())
      words.insert(words.end(), {job.output_flags[i], as_path(names.outputs[i])});
  }
  std::ranges::move(job.settings.words(), std::back_inserter(words));
  return {shell_words(words), std::move(inputs)};
}

Task plan_whole(const JobKind& kind, const RunOptions& options, const FileJob& job) {
  std::vector<std::string> outputs = outputs_of(job, job.names);
  outputs.push_back(options.stats);
  return {job,
          {match_inputs(job.names.inputs, options.open.skip_bad, OwnOutputs(outputs, kind.name),
                        kind.imports && !options.write.force),
           job.names.outputs, job.names.table}};
}

Task task_for(const FileJob& job, const std::string& input) { return {job, names_for(job, input)}; }

std::vector<Task> plan_each(const JobKind& kind, const RunOptions& options, const FileJob& job) {
  std::vector<std::vector<std::string>> matches;
  detail::Unreadable unreadable;
  std::vector<std::string> outputs = {options.stats};
  const auto add_outputs_of = [&](const std::string& input) {
    std::ranges::move(outputs_of(job, names_for(job, input)), std::back_inserter(outputs));
  };
  for (const std::string& name : job.names.inputs) {
    for (const std::string& match : matches.emplace_back(matches_of(name, &unreadable))) {
      add_outputs_of(match);
      if (detail::output_format_of(match) != detail::OutputFormat::hdf5) continue;
      // A result outlives its input, which may have been moved to an archive.
      if (const auto earlier = detail::read_provenance(match);
          !earlier.fingerprint.empty() && !earlier.inputs.empty())
        add_outputs_of(earlier.inputs[0]);
    }
  }
  const OwnOutputs own(outputs, kind.name);
  std::vector<Task> tasks;
  std::set<std::string> seen;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    drop_outputs(job.names.inputs[i], matches[i], own);
    for (const std::string& match : matches[i]) {
      Task task = task_for(job, match);
      if (const auto failure = unreadable.find(match); failure != unreadable.end())
        task.unreadable = failure->second;
      if (seen.insert(task.input_file + '\0' + detail::split_file_name(match).dataset).second)
        tasks.push_back(std::move(task));
    }
  }
  refuse_shared_places(job, tasks, options.stats);
  return tasks;
}

void refuse_to_replace_linked(std::span<const Task> tasks, std::span<const std::size_t> wanted,
                              const OpenOptions& options) {
  std::set<std::string> replaced;
  std::error_code absent;
  for (const std::size_t number : wanted) {
    for (const std::string& output : tasks[number].plain_outputs) {
      if (std::filesystem::is_regular_file(output, absent)) replaced.insert(output);
    }
  }
  if (replaced.empty()) return;
  OpenOptions lenient = options;
  lenient.skip_bad = true;
  for (const Task& task : tasks) {
    Interruption::check();
    std::vector<std::string> linked;
    try {
      linked = detail::open_reader(task.names.inputs[0], lenient)->linked_files();
    } catch (const Error&) {
      continue;  // its own turn tells the cause
    }
    for (const std::string& file : linked) {
      if (replaced.contains(place_of(file)[0]))
        throw FileError(
            file, fmt::format("is an input through {}, and would be overwritten", task.names.inputs[0]));
    }
  }
}

}  // namespace imgcache::jobs
