#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "core/interruption.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/links.hpp"
#include "io/hdf5/pixels.hpp"
#include "tables/hdf5_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache::detail {
namespace {

/// Takes a name that HDF5 has allocated.
std::string take_text(char* text) {
  const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
  return text != nullptr ? text : "";
}

/// Reads one member of every record. Needs the lock.
class MemberReader {
 public:
  MemberReader(hid_t dataset, std::size_t rows, const std::string& name)
      : dataset_(dataset), rows_(rows), name_(name) {}

  Column column(hid_t type) const {
    if (H5Tget_class(type) == H5T_STRING)
      return H5Tis_variable_str(type) > 0 ? variable_texts(type) : texts(type);
    if (H5Tget_class(type) == H5T_FLOAT) return reals(H5Tget_size(type) <= sizeof(float));
    if (H5Tget_class(type) == H5T_BITFIELD) return read<std::uint8_t>(H5T_NATIVE_B8);  // PyTables' bool
    if (!holds_numbers(type))
      throw Error(fmt::format("the column {} holds neither one number nor text in each row", excerpt(name_)));
    if (H5Tget_class(type) == H5T_ENUM || H5Tget_sign(type) != H5T_SGN_NONE)
      return read<std::int64_t>(H5T_NATIVE_INT64);
    ColumnState cells;
    for (const std::uint64_t value : read<std::uint64_t>(H5T_NATIVE_UINT64)) cells.add(std::to_string(value));
    return infer_column(std::move(cells));
  }

 private:
  template <class T>
  std::vector<T> read(hid_t type) const {
    const Hdf5Id record(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)));
    checked(H5Tinsert(record, name_.c_str(), 0, type));
    std::vector<T> values(rows_ * H5Tget_size(type) / sizeof(T));
    if (rows_ > 0) checked(H5Dread(dataset_, record, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    return values;
  }

  Column reals(bool are_narrow) const {
    std::vector<double> values = read<double>(H5T_NATIVE_DOUBLE);
    for (double& value : values) value = are_narrow ? widen(static_cast<float>(value)) : value;
    return values;
  }

  Column texts(hid_t type) const {
    const std::size_t length = H5Tget_size(type);
    const Hdf5Id padded(H5Tcopy(type));
    checked(H5Tset_strpad(padded, H5T_STR_NULLPAD));
    const std::vector<char> characters = read<char>(padded);
    ColumnState cells;
    for (std::size_t start = 0; start < characters.size(); start += length)
      cells.add({&characters[start], strnlen(&characters[start], length)});
    return make_column(std::move(cells), Column::Type::text);
  }

  Column variable_texts(hid_t type) const {
    ColumnState cells;
    for (char* text : read<char*>(type)) cells.add(take_text(text));
    return make_column(std::move(cells), Column::Type::text);
  }

  hid_t dataset_;
  std::size_t rows_;
  const std::string& name_;
};

void refuse_unstored_rows(hid_t dataset, double claimed_bytes) {
  const Hdf5Id creation(H5Dget_create_plist(dataset));
  require_filters(creation);
  const auto stored_bytes = static_cast<double>(H5Dget_storage_size(dataset));
  if (claimed_bytes > 1_MiB && claimed_bytes > stored_bytes * best_compression(creation))
    throw Error("claims more rows than the file holds");
}

Table read_records(hid_t dataset) {
  const Hdf5Id type(H5Dget_type(dataset));
  const std::vector<hsize_t> lengths = lengths_of(Hdf5Id(H5Dget_space(dataset)));
  if (H5Tget_class(type) != H5T_COMPOUND || lengths.size() != 1) {
    throw Error(fmt::format("is ({}) {}, but a table is a compound dataset with one axis",
                            fmt::join(lengths, ", "), name_of_type(type)));
  }
  refuse_unstored_rows(dataset, static_cast<double>(lengths[0]) * static_cast<double>(H5Tget_size(type)));
  TableState table{.size = static_cast<std::int64_t>(lengths[0])};
  for (int member = 0; member < checked(H5Tget_nmembers(type)); ++member) {
    Interruption::check();
    const std::string name = take_text(H5Tget_member_name(type, member));
    table.columns.emplace_back(
        name, MemberReader(dataset, lengths[0], name).column(Hdf5Id(H5Tget_member_type(type, member))));
  }
  return make_table(std::move(table));
}

std::vector<std::string> tables_in(const Hdf5Input& input) {
  std::vector<std::string> names;
  for (const DatasetEntry& entry : list_datasets(input)) {
    if (entry.type == "compound" && entry.lengths.size() == 1) names.push_back(entry.name);
  }
  return names;
}

std::string only_table(const Hdf5Input& input) {
  const std::vector<std::string> names = tables_in(input);
  if (names.empty()) throw Error("is an HDF5 file without a table");
  if (names.size() == 1) return names[0];
  throw Error(fmt::format("has several tables: {}; name one, as in {}:{}", fmt::join(names, ", "),
                          input.path(), names[0]));
}

TextFile read_as_csv(const Hdf5Input& input, const std::string& name) {
  Hdf5Links links;
  const Hdf5Object dataset = links.follow(borrow(input), name);
  if (!dataset.id.is_valid() || !dataset.is_dataset()) {
    const std::vector<std::string> names = tables_in(input);
    throw Error(fmt::format("has no table {}; it has {}", name,
                            names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
  }
  MemoryText csv(input.path() + ':' + name);
  with_hdf5(csv.path(), [&] { write_csv(read_records(dataset.id), ',', csv); });
  const std::size_t first_row = csv.text.find('\n') + 1;
  TextFile text(input.file(), std::move(csv.text), first_row);
  text.stand_for_part(csv.path(),
                      std::make_shared<DatasetInUse>(dataset.file->path(), dataset.identity(), true));
  return text;
}

}  // namespace

std::optional<TextFile> read_hdf5_table(const std::string& path) {
  const FileName name = split_file_name(path);
  const bool named = name.dataset != slice_in(name.dataset);
  if (!named && !name.dataset.empty()) return std::nullopt;
  auto file = std::make_unique<InputFile>(name.file);
  if (!is_hdf5(*file)) {
    if (named) throw FileError(name.file, "is not an HDF5 file, so it has no datasets");
    return std::nullopt;
  }
  const Hdf5Input input(std::move(file));
  return with_hdf5(name.file, [&] { return read_as_csv(input, named ? name.dataset : only_table(input)); });
}

}  // namespace imgcache::detail
