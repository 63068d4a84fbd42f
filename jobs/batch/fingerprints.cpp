#include "batch/fingerprints.hpp"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "boxes/open_boxes.hpp"
#include "core/packing.hpp"
#include "io/output_format.hpp"
#include "resume/job_identity.hpp"
#include "run/matching.hpp"
#include "tables/hdf5_table.hpp"

namespace imgcache::jobs {
namespace {

std::string describe(const FileInfo& info, const detail::DatasetFacts& dataset) {
  detail::Packer facts;
  facts.put(fmt::format("{} {} {} {}", info.pixel_type, info.count, to_string(info.shape),
                        info.pixel_size.value_or(0)));
  facts.put(dataset.lengths);
  for (const Axis& axis : info.axes) facts.put(fmt::format("{}{}", axis.name, axis.length));
  for (const detail::StoredAttribute& attribute : dataset.attributes) {
    facts.put(attribute.name);
    facts.put(attribute.bytes);
    facts.put(attribute.texts);
  }
  return std::move(facts.bytes);
}

std::string facts_of_table(const std::string& table) {
  const auto dataset = detail::read_hdf5_table(table);
  return dataset ? digest(std::string(dataset->text()))
                 : fmt::format("{} {} {}", detail::name_without_folder(table), detail::size_and_date(table),
                               checksum_of_start(table));
}

}  // namespace

std::string digest(const std::string& bytes) {
  constexpr std::size_t length = 18;
  return to_string(boost::uuids::name_generator_sha1(boost::uuids::uuid())(bytes.data(), bytes.size()))
      .substr(0, length);
}

Fingerprints::Fingerprints(const std::string& name, const RunOptions& options, const FileJob& job,
                           std::span<const Task> tasks, Log& log)
    : options_(options), records_(log), workers_(options.threads) {
  for (const Task& task : tasks) dataset_files_.insert(task.dataset_files.begin(), task.dataset_files.end());
  for (const std::string& word : job.settings.words()) settings_ += word + '\0';
  common_.facts = name + '\0' + settings_;
  if (!job.references.empty()) {
    WatchedInput references =
        watch(references_in(job.references), for_references(options.open), {}, tasks[0]);
    common_.facts += references.facts;
    common_.checksums = checksum_of(references);
  }
}

WatchedInput Fingerprints::watch(const std::string& path, const OpenOptions& open, const ImageRange& range,
                                 const Task& task) {
  const std::string file = place_of(path)[0];
  const std::string state = detail::size_and_date(file);
  WatchedInput input{detail::OpenFile(path, open), detail::name_without_folder(path) + '\0'};
  const detail::Reader& reader = input.file.reader();
  std::string linked;
  for (const std::string& other : reader.linked_files()) linked += detail::size_and_date(other) + '\0';
  const std::optional<detail::DatasetFacts> dataset = reader.dataset();
  if (!dataset) {
    input.facts += fmt::format("{} {} {}", state, checksum_of_start(file), linked);
    return input;
  }
  input.facts += digest(describe(reader.info(), *dataset));
  const auto [first, last] = select_images(path, range, reader.info().count, std::identity());
  // A virtual dataset may show another of its file, which we may replace.
  input.key = {.output = dataset_files_.contains(file) ? file
                         : task.dataset_files.empty()  ? task.plain_outputs.at(0)
                                                       : task.dataset_files[0],
               .file = file,
               .state = state,
               .dataset = digest(fmt::format("{} {}:{} {} {} {}", input.facts, first, last, settings_, linked,
                                             dataset->is_virtual ? state : ""))};
  if (const auto known = options_.update ? records_.checksum(input.key) : std::nullopt) {
    input.checksum = *known;
  } else {
    input.unknown_checksum = input.file.keep_checksum(first, last);
  }
  return input;
}

std::string Fingerprints::checksum_of(WatchedInput& input) {
  if (input.unknown_checksum) {
    input.checksum = std::exchange(input.unknown_checksum, nullptr)->value(workers_);
    if (options_.update) records_.learn(input.key, input.checksum);
  }
  return fmt::format("{} ", input.checksum);
}

Fingerprint Fingerprints::begin(const Task& task) {
  Fingerprint own{common_.facts, common_.checksums};
  for (const std::string& output : task.names.outputs) {
    const auto [file, dataset] = detail::split_file_name(output);
    own.facts += fmt::format("{} {} {}", output.empty(), detail::lower_case_extension(file), dataset) + '\0';
  }
  if (!task.names.table.empty()) own.facts += facts_of_table(task.names.table);
  if (options_.boxes.box != 0) {
    own.input = WatchedInput{open_input(task.names.inputs, options_)};
    for (const std::string& path : task.names.inputs) own.facts += facts_of_table(path);
    for (const std::string& path : own.input->file.reader().linked_files())
      own.facts += detail::size_and_date(path) + '\0';
    return own;
  }
  const bool is_one = task.names.inputs.size() == 1;
  for (const std::string& path : task.names.inputs) {
    WatchedInput input = watch(path, options_.open, is_one ? options_.images : ImageRange(), task);
    own.facts += input.facts;
    if (is_one) {
      own.input = std::move(input);
    } else {
      own.checksums += checksum_of(input);
    }
  }
  return own;
}

std::string Fingerprints::complete(Fingerprint& fingerprint) {
  return digest(fingerprint.facts) +
         digest(fingerprint.checksums + (fingerprint.input ? checksum_of(*fingerprint.input) : ""));
}

std::optional<std::string> Fingerprints::recorded(const Task& task) {
  std::set<std::string> found;
  if (!task.plain_outputs.empty()) found.insert(records_.fingerprint(task.plain_outputs).value_or(""));
  for (const std::string& output : task.named_outputs()) {
    if (detail::output_format_of(output) == detail::OutputFormat::hdf5)
      found.insert(detail::read_provenance(output).fingerprint);
  }
  return found.size() == 1 && !found.contains("") ? std::optional(*found.begin()) : std::nullopt;
}

bool Fingerprints::is_current(const Task& task) {
  const std::optional<std::string> earlier = recorded(task);
  if (!earlier) return false;
  try {
    Fingerprint now = begin(task);
    return earlier->starts_with(digest(now.facts)) && *earlier == complete(now);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace imgcache::jobs
