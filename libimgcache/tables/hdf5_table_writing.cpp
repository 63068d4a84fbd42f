#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/interruption.hpp"
#include "core/numbers.hpp"
#include "io/hdf5/addition.hpp"
#include "io/hdf5/attributes.hpp"
#include "tables/hdf5_table.hpp"
#include "tables/table_state.hpp"

namespace imgcache::detail {
namespace {

/// The type of a record must fit in the 64 KiB of one of HDF5's header messages.
constexpr std::size_t most_columns = 900;

/// Where each column lies in a record: int64, float64, or UTF-8 as long as its longest cell.
class RecordLayout {
 public:
  explicit RecordLayout(const Table& table) {
    for (const auto& [name, column] : state_of(table).columns) {
      std::size_t bytes = holds_numbers(column) ? sizeof(double) : 1;
      for (std::int64_t row = 0; !holds_numbers(column) && row < column.size(); ++row)
        bytes = std::max(bytes, column.text(row).size());
      fields_.push_back({name, column, bytes_, bytes});
      bytes_ += bytes;
    }
  }

  std::int64_t bytes() const { return static_cast<std::int64_t>(bytes_); }

  /// Needs the lock.
  Hdf5Id type() const {
    Hdf5Id record(H5Tcreate(H5T_COMPOUND, bytes_));
    for (const auto& [name, column, offset, bytes] : fields_) {
      const Hdf5Id member(H5Tcopy(column.type() == Column::Type::integer ? H5T_NATIVE_INT64
                                  : holds_numbers(column)                ? H5T_NATIVE_DOUBLE
                                                                         : H5T_C_S1));
      if (!holds_numbers(column)) {
        checked(H5Tset_size(member, bytes));
        checked(H5Tset_strpad(member, H5T_STR_NULLPAD));
        checked(H5Tset_cset(member, H5T_CSET_UTF8));
      }
      checked(H5Tinsert(record, name.c_str(), offset, member));
    }
    return record;
  }

  /// `record` must hold zeros.
  void encode(std::int64_t row, std::byte* record) const {
    for (const auto& [name, column, offset, bytes] : fields_) {
      const std::string_view cell = column.text(row);
      if (column.type() == Column::Type::integer) {
        const std::int64_t value = to_number<std::int64_t>(cell).value();
        std::memcpy(record + offset, &value, bytes);
      } else if (holds_numbers(column)) {
        const double value = column.number(row);
        std::memcpy(record + offset, &value, bytes);
      } else {
        std::ranges::copy(std::as_bytes(std::span(cell)), record + offset);
      }
    }
  }

 private:
  struct Field {
    std::string name;
    Column column;
    std::size_t offset;
    std::size_t bytes;
  };

  std::vector<Field> fields_;
  std::size_t bytes_ = 0;
};

/// Makes `file` an HDF5 file of just this table.
StagedDataset stage(const DatasetTarget& target, OutputFile& file, const Table& table) {
  const RecordLayout layout(table);
  const auto create = [layout, rows = static_cast<hsize_t>(table.size()),
                       mark = signature_text(target.options.producer)](hid_t group) {
    Hdf5Id dataset = create_contiguous(group, layout.type(), {rows});
    write_attribute(dataset, signature_attribute, mark);
    return dataset;
  };
  StagedDataset staged{create, write_structure(target, file, create), table.size() * layout.bytes()};
  const std::int64_t rows_per_step = std::max<std::int64_t>(4_MiB / layout.bytes(), 1);
  std::vector<std::byte> records;
  for (std::int64_t first = 0; first < table.size(); first += rows_per_step) {
    Interruption::check();
    const std::int64_t count = std::min(rows_per_step, table.size() - first);
    records.assign(count * layout.bytes(), std::byte{0});
    for (std::int64_t i = 0; i < count; ++i) layout.encode(first + i, &records[i * layout.bytes()]);
    file.write_at(staged.offset + first * layout.bytes(), records);
  }
  return staged;
}

std::unique_ptr<const DatasetTarget> target_of(const std::string& path, const WriteOptions& options) {
  const FileName name = split_file_name(path);
  if (name.dataset == slice_in(name.dataset))
    throw FileError(path, fmt::format("a table in HDF5 needs a name, as in {}:/table", name.file));
  return std::make_unique<const DatasetTarget>(DatasetTarget{name, true, options});
}

}  // namespace

Hdf5TableOutput::Hdf5TableOutput(std::string path, const WriteOptions& options)
    : path_(std::move(path)),
      target_(target_of(path_, options)),
      file_(target_->name.file, OutputFile::Access::addition) {
  const Table sample = make_table({.size = 1, .columns = {{"image", std::vector{0}}}});
  replaces_ = check_addition(*target_, file_, stage(*target_, file_, sample));
}

Hdf5TableOutput::~Hdf5TableOutput() = default;

void Hdf5TableOutput::commit() {
  const std::size_t first_row = csv_.find('\n') + 1;
  commit(make_table(read_csv_table(TextFile(path_, std::move(csv_), first_row))));
}

void Hdf5TableOutput::commit(const Table& table) {
  if (const std::size_t count = state_of(table).columns.size(); count > most_columns)
    throw FileError(path_, fmt::format("would have {} columns, but HDF5's limit is {}", count, most_columns));
  file_.resize(0);
  add_dataset(*target_, file_, stage(*target_, file_, table), replaces_);
}

}  // namespace imgcache::detail
