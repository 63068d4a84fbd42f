#include "outputs/outputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "core/internals.hpp"
#include "io/file/file_name.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/output_format.hpp"
#include "io/signature.hpp"
#include "resume/name_lock.hpp"
#include "run/messages.hpp"

namespace imgcache::jobs {
namespace {

/// Those of images, and `others`.
void refuse_extensions(const std::string& path, const std::string& formats,
                       const std::vector<std::string>& others = {}) {
  const std::string extension = detail::lower_case_extension(detail::split_file_name(path).file);
  if (detail::output_format_of(path) || std::ranges::count(others, extension) > 0) {
    throw UsageError(path + ": this output is " + formats + ", not " + extension);
  }
}

}  // namespace

bool has_columns(const detail::InputFile& file, std::string_view columns) {
  constexpr std::int64_t longest_header = 1024;
  constexpr auto optional_columns = std::to_array<std::string_view>(
      {",file", ",index", ",tiff_rows", ",checksum", ",probability", ",quality", ",good"});
  std::string start(std::min(file.size(), longest_header), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with(columns)) return false;
  for (std::string_view rest = std::string_view(start).substr(columns.size()); !rest.starts_with('\n');) {
    const std::string_view column = rest.substr(0, rest.find_first_of(",\n", 1));
    if (column == ",micrograph") return true;  // where boxes were cut, and their optics
    const bool is_axis = column.size() == 2 && column[1] >= 'a' && column[1] < 'x';
    if (!is_axis && std::ranges::count(optional_columns, column) == 0) return false;
    rest.remove_prefix(column.size());
  }
  return true;
}

std::int64_t images_per_step(Shape shape) {
  constexpr std::int64_t most_images = 2048;
  constexpr std::int64_t most_pixels = std::int64_t{1} << 23;
  return std::clamp<std::int64_t>(most_pixels / shape.size(), 1, most_images);
}

void add_now(std::vector<detail::StagedDataset> datasets,
             const std::function<detail::AdditionWatcher(const std::string& file)>& watch) {
  std::map<std::string, std::vector<detail::StagedDataset>> by_file;
  for (detail::StagedDataset& dataset : datasets)
    by_file[place_of(dataset.target.file)[0]].push_back(std::move(dataset));
  for (const auto& [file, together] : by_file) {
    for (const std::exception_ptr& refusal : add_datasets(together, watch ? watch(file) : nullptr)) {
      if (refusal) std::rethrow_exception(refusal);
    }
  }
}

Outputs::~Outputs() {
  stacks_.clear();  // with their temporary files
  texts_.clear();
  staged_.clear();
  for (const std::string& path : new_folders_) {
    if (!NameLock::any_in(path)) rmdir(path.c_str());  // another job's files there have no names yet
  }
}

void Outputs::folder(const std::string& path) {
  if (path.empty()) throw UsageError("the output folder has no name");
  before_opening_();
  std::filesystem::path part;
  for (const auto& name : std::filesystem::path(path)) {
    part /= name;
    std::error_code failure;
    if (std::filesystem::create_directory(part, failure)) {
      new_folders_.insert(new_folders_.begin(), part);
      leftovers_.emplace_back(part);
    }
    if (failure) throw FileError(path, "cannot make the folder: " + failure.message());
  }
}

std::string Outputs::protect(const std::string& path, std::string_view columns) {
  if (!options_.force) protected_.emplace(path, columns);
  refuse_foreign_file(path);
  return path;
}

void Outputs::refuse_foreign_file(const std::string& path) const {
  const auto found = protected_.find(path);
  std::error_code absent;
  if (found == protected_.end() || !std::filesystem::is_regular_file(path, absent)) return;
  // An empty file has nothing to lose, and an input is refused even with --force.
  if (std::filesystem::is_empty(path, absent) || detail::FileInUse::covers(path)) return;
  const detail::InputFile file(path);
  if (const std::string& columns = found->second; !columns.empty()) {
    if (has_columns(file, columns)) return;
    throw FileError(path, fmt::format("is in the way, and has other columns than {} writes; choose another "
                                      "name, or replace it with --force",
                                      options_.producer));
  }
  // Its datasets are kept, or have marks of their own.
  if (detail::output_format_of(path) == detail::OutputFormat::hdf5 && detail::is_hdf5(file)) return;
  if (const auto mark = detail::read_signature(path); !detail::is_signed_by(mark, options_.producer))
    throw FileError(path, detail::describe_other_producer(mark, options_.producer));
}

StackWriter& Outputs::stack(const std::string& path, const std::vector<Axis>& axes) {
  reserve(path);
  auto file = detail::open_writer(
      path, options_, [this](detail::StagedDataset dataset) { staged_.push_back(std::move(dataset)); });
  StackWriter& writer =
      stacks_.emplace_back(path, detail::Internals::make<StackWriter>(std::move(file), path)).second;
  writer.set_axes(axes);
  return writer;
}

detail::OutputFile& Outputs::text(const std::string& path) {
  reserve(path);
  detail::OutputFile& file = texts_.emplace_back(path);
  refuse_extensions(path, "CSV or JSON", {".star", ".lst"});
  return file;
}

detail::TextOutput& Outputs::table(const std::string& path) {
  if (detail::output_format_of(path) != detail::OutputFormat::hdf5) return text(path);
  reserve(path);
  if (detail::split_file_name(path).dataset.empty())
    throw UsageError(fmt::format("{0}: name the table, as in {0}:/table, or write CSV", path));
  return datasets_.emplace_back(path, options_);
}

detail::TextOutput& Outputs::poses(const std::string& path) {
  if (detail::output_format_of(path) == detail::OutputFormat::hdf5) return table(path);
  reserve(path);
  detail::OutputFile& file = texts_.emplace_back(path);
  refuse_extensions(path, "CSV, STAR or LST");
  // What select writes is the user's own text, with fewer rows.
  if (detail::lower_case_extension(path) == ".star" && options_.producer != "select")
    file.append(detail::signature_comment(options_.producer));
  return file;
}

detail::OutputFile& Outputs::document(const std::string& path, const std::string& extension) {
  if (const std::string given = detail::lower_case_extension(path); !given.empty() && given != extension)
    throw UsageError(path + ": this output is " + extension + ", not " + given);
  reserve(path);
  return texts_.emplace_back(path);
}

void Outputs::flush_stacks() {
  for (auto& [path, writer] : stacks_) writer.flush();
}

void Outputs::commit(const DatasetTaker& take) {
  flush_stacks();
  for (detail::OutputFile& file : texts_) file.flush();
  for (const auto& [path, columns] : protected_)
    refuse_foreign_file(path);  // it may have come during the work
  const auto is_dataset = [](const std::string& path) {
    return detail::output_format_of(path) == detail::OutputFormat::hdf5;
  };
  for (auto& [path, writer] : stacks_) {
    if (is_dataset(path)) writer.commit();
  }
  for (detail::Hdf5TableOutput& table : datasets_) staged_.push_back(table.stage());
  take(std::exchange(staged_, {}));
  for (auto& [path, writer] : stacks_) {
    if (is_dataset(path)) continue;
    writer.commit();
    if (writer.size() > detail::eman::most_images && detail::lower_case_extension(path) == ".hdf") {
      log_.warning(path + ": EMAN2 cannot read 2^20 images or more in one file; for it, use .mrcs");
    }
    if (options_.type == PixelType::uint8 && detail::output_format_of(path) == detail::OutputFormat::mrc) {
      log_.note(path +
                ": its bytes are marked as unsigned, as in IMOD; RELION and mrcfile take any over 127 for "
                "negative, and need --type uint16 for those");
    }
  }
  for (detail::OutputFile& file : texts_) file.commit();
  for (const std::string& path : retired_) {
    std::error_code failure;
    if (std::filesystem::remove(path, failure)) log_.note(path + ": was an earlier run's, and is removed");
    if (failure) log_.warning(path + ": is an earlier run's, but cannot be removed: " + failure.message());
  }
  new_folders_.clear();
  leftovers_.clear();
}

void Outputs::reserve(const std::string& path) {
  if (path.empty()) throw UsageError("the output has no name");
  before_opening_();
  const Place place = place_of(path);
  if (std::ranges::any_of(reserved_, std::bind_front(overlap, place)))
    throw UsageError(path + ": named for two outputs");
  reserved_.push_back(place);
}

}  // namespace imgcache::jobs
