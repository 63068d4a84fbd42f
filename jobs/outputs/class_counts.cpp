#include "outputs/class_counts.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <functional>
#include <imgcache/core/error.hpp>

#include "io/file/file_copy.hpp"
#include "io/file/file_name.hpp"
#include "io/output_format.hpp"
#include "io/signature.hpp"
#include "run/run.hpp"
#include "tables/csv.hpp"

namespace imgcache::jobs {
namespace {

namespace fs = std::filesystem;
using detail::name_without_folder;

constexpr std::string_view count_columns = "reference,count";

struct CountsTable : ClassCounts {
  std::string path;
  std::string stack;  ///< as seen from the table's folder; release 0.1.0 and classify name none
};

bool is_present(const std::string& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

std::int64_t checksum_of(const std::vector<std::int64_t>& counts) {
  return static_cast<std::int64_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(counts.data()), counts.size() * sizeof(std::int64_t)));
}

std::vector<std::int64_t> counts_of(const Stack& averages) {
  std::vector<std::int64_t> counts;
  for (std::int64_t position = 0; position < averages.size(); ++position)
    counts.push_back(averages.header(position).get<std::int64_t>("ptcl_repr"));
  return counts;
}

std::string table_name(const fs::path& start, const std::string& dataset) {
  return detail::flat_name({start, dataset}) + ".counts.csv";
}

std::string own_table(const std::string& averages) {
  const auto [file, dataset] = detail::split_file_name(averages);
  return table_name(file, dataset);
}

CountsTable read_counts_table(const std::string& path) {
  const std::string_view name = path.ends_with(".counts.csv") ? "count" : "size";
  const detail::TextFile file{detail::InputFile(path)};
  detail::CsvReader rows(file, std::array{name});
  CountsTable table{{}, path, {}};
  const auto quality = rows.column("quality");
  const auto good = rows.column("good");
  while (rows.next_row()) {
    table.counts.push_back(rows.whole_number(rows.column(name).value()));
    if (const auto column = rows.column("file")) table.stack = rows.text(*column);
    if (!quality || !good) continue;
    table.qualities.push_back(rows.number(*quality));
    table.good.push_back(rows.flag(*good));
  }
  return table;
}

/// Those that are there, the most specific first.
std::vector<std::string> tables_for(const std::string& averages) {
  const auto [file, dataset] = detail::split_file_name(averages);
  std::vector tables = {own_table(averages), usual_counts_table(averages)};
  const bool is_default = detail::split_object_name(dataset) == std::vector<std::string>{"images"};
  if (is_default) tables.insert(tables.end(), {own_table(file), usual_counts_table(file)});
  if (fs::path(averages).filename() == "classes.mrcs")
    tables.push_back(fs::path(averages).replace_extension(".csv"));
  std::erase_if(tables, std::not_fn(is_present));
  return tables;
}

/// That release marked only MRC files.
bool may_be_of_first_release(const std::string& averages) {
  const auto format = detail::output_format_of(averages);
  if (!format || format == detail::OutputFormat::eman) return false;
  const auto mark = detail::read_signature(averages);
  return mark ? mark->producer.empty() : format != detail::OutputFormat::mrc;
}

/// The files that release 0.1.0 may have written this table for.
std::vector<std::string> unmarked_stacks_of(const std::string& table) {
  std::vector<std::string> stacks;
  const fs::path folder = fs::path(table).parent_path();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / ".", ignored)) {
    const std::string name = entry.path().filename();
    if (usual_counts_table(name) == fs::path(table).filename() && may_be_of_first_release(folder / name))
      stacks.push_back(folder / name);
  }
  return stacks;
}

/// Nothing ties the stacks of release 0.1.0 to their tables, so there must be only one way to pair them.
std::vector<std::int64_t> read_untied_counts(const std::string& averages,
                                             const std::vector<std::string>& paths, std::int64_t images) {
  std::optional<CountsTable> found;
  for (const std::string& path : paths) {
    CountsTable table = read_counts_table(path);
    if (!table.stack.empty()) continue;
    if (std::ssize(table.counts) != images)
      throw FileError(path, fmt::format("has {} rows for {} images", table.counts.size(), images));
    if (path == own_table(averages)) return table.counts;
    if (unmarked_stacks_of(path).size() > 1) throw FileError(path, "may be about another stack of that name");
    if (found && found->counts != table.counts) throw FileError(path, "disagrees with " + found->path);
    found = std::move(table);
  }
  if (!found) throw FileError(paths.front(), "was written for other images");
  return found->counts;
}

/// The stack whose counts a table holds, if that can be told and it is still there.
std::optional<std::string> stack_of(const CountsTable& table) {
  if (table.stack.empty()) {
    const auto stacks = unmarked_stacks_of(table.path);
    return stacks.size() == 1 ? std::optional(stacks[0]) : std::nullopt;
  }
  const std::string stack = fs::path(table.path).parent_path() / table.stack;
  const auto mark = detail::read_signature(stack);
  const bool is_tied = mark && mark->counts == checksum_of(table.counts);
  return is_tied && usual_counts_table(name_without_folder(stack)) == fs::path(table.path).filename()
             ? std::optional(stack)
             : std::nullopt;
}

detail::OutputFile& open_table(Run& run, const std::string& path) {
  return run.outputs().text(run.outputs().protect(path, count_columns));
}

/// Saves the counts of another stack from the table that `averages` will take over.
void move_other_counts(Run& run, const std::string& averages) {
  const std::string table = usual_counts_table(averages);
  std::optional<std::string> other;
  try {
    other = stack_of(read_counts_table(table));
  } catch (const FileError&) {
    return;  // it serves no stack
  }
  if (!other || own_table(name_without_folder(*other)) == own_table(name_without_folder(averages))) return;
  detail::OutputFile& copy = open_table(run, own_table(*other));
  detail::copy_permissions(table, copy.descriptor());
  copy.append(detail::TextFile(detail::InputFile(table)).text());
  run.note(table, fmt::format("held the counts of {}, which move to {}", *other, copy.path()));
}

}  // namespace

std::string usual_counts_table(const std::string& averages) {
  const auto [file, dataset] = detail::split_file_name(averages);
  return table_name(fs::path(file).replace_extension(), dataset);
}

void tie_to_counts(Stack averages) {
  Header first = averages.header(0);
  first.set(detail::counts_checksum_key, checksum_of(counts_of(averages)));
  averages.set_header(0, first);
}

CountsOutput::CountsOutput(Run& run, const std::string& averages) : averages_(averages) {
  tables_.push_back(&open_table(run, usual_counts_table(averages)));
  run.note(averages, "cannot hold the averages' counts, so they go to " + usual_counts_table(averages));
  move_other_counts(run, averages);
  if (is_present(own_table(averages))) tables_.push_back(&open_table(run, own_table(averages)));
}

void CountsOutput::write(const Stack& averages, const Stack& references) {
  std::string text = fmt::format("{},file\n", count_columns);
  const std::string stack = detail::csv_path_cell(name_without_folder(averages_));
  for (std::int64_t position = 0; const std::int64_t count : counts_of(averages))
    text += fmt::format("{},{},{}\n", references.index(position++), count, stack);
  for (detail::OutputFile* table : tables_) table->append(text);
}

ClassCounts read_class_counts(const std::string& averages, std::int64_t images) {
  const std::vector<std::string> tables = tables_for(averages);
  if (tables.empty()) return {};
  if (may_be_of_first_release(averages)) return {read_untied_counts(averages, tables, images), {}, {}};
  const auto mark = detail::read_signature(averages);
  std::exception_ptr damage;
  for (const std::string& path : tables) {
    try {
      CountsTable table = read_counts_table(path);
      if (mark && mark->counts == checksum_of(table.counts) && std::ssize(table.counts) == images)
        return {std::move(table.counts), std::move(table.qualities), std::move(table.good)};
    } catch (const FileError&) {
      damage = std::current_exception();
    }
  }
  if (damage) std::rethrow_exception(damage);
  throw FileError(tables.front(), "was written for other images");
}

}  // namespace imgcache::jobs
