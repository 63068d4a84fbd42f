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
      const Kind kind = column.type() == Column::Type::integer ? Kind::integer
                        : holds_numbers(column)                ? Kind::real
                                                               : Kind::text;
      std::size_t bytes = kind == Kind::text ? 1 : sizeof(double);
      for (std::int64_t row = 0; kind == Kind::text && row < column.size(); ++row)
        bytes = std::max(bytes, column.text(row).size());
      fields_.push_back({name, kind, bytes_, bytes});
      bytes_ += bytes;
    }
  }

  /// Needs the lock.
  Hdf5Id type() const {
    Hdf5Id record(H5Tcreate(H5T_COMPOUND, bytes_));
    for (const auto& [name, kind, offset, bytes] : fields_) {
      const Hdf5Id member(H5Tcopy(kind == Kind::integer ? H5T_NATIVE_INT64
                                  : kind == Kind::real  ? H5T_NATIVE_DOUBLE
                                                        : H5T_C_S1));
      if (kind == Kind::text) {
        checked(H5Tset_size(member, bytes));
        checked(H5Tset_strpad(member, H5T_STR_NULLPAD));
        checked(H5Tset_cset(member, H5T_CSET_UTF8));
      }
      checked(H5Tinsert(record, name.c_str(), offset, member));
    }
    return record;
  }

  std::vector<std::byte> encode(const Table& table) const {
    std::vector<std::byte> records(table.size() * bytes_);
    for (auto field = fields_.begin(); const auto& [name, column] : state_of(table).columns) {
      Interruption::check();
      for (std::int64_t row = 0; row < table.size(); ++row)
        field->encode(column, row, &records[row * bytes_ + field->offset]);
      ++field;
    }
    return records;
  }

 private:
  enum class Kind { integer, real, text };

  struct Field {
    void encode(const Column& column, std::int64_t row, std::byte* to) const {
      const std::string_view cell = column.text(row);
      if (kind == Kind::integer) {
        const std::int64_t value = to_number<std::int64_t>(cell).value();
        std::memcpy(to, &value, bytes);
      } else if (kind == Kind::real) {
        const double value = column.number(row);
        std::memcpy(to, &value, bytes);
      } else {
        std::ranges::copy(std::as_bytes(std::span(cell)), to);
      }
    }

    std::string name;
    Kind kind;
    std::size_t offset;
    std::size_t bytes;
  };

  std::vector<Field> fields_;
  std::size_t bytes_ = 0;
};

DatasetTarget target_of(const std::string& path, const WriteOptions& options) {
  const FileName name = split_file_name(path);
  if (without_slice(name.dataset).empty())
    throw FileError(path, fmt::format("a table in HDF5 needs a name, as in {}:/table", name.file));
  return check_addition(name, options, OutputFile(name.file, OutputFile::Access::addition));
}

}  // namespace

Hdf5TableOutput::Hdf5TableOutput(std::string path, const WriteOptions& options)
    : path_(std::move(path)), target_(target_of(path_, options)) {}

StagedDataset Hdf5TableOutput::stage() {
  const std::size_t first_row = csv_.find('\n') + 1;
  return stage(make_table(read_csv_table(TextFile(path_, std::move(csv_), first_row))));
}

StagedDataset Hdf5TableOutput::stage(const Table& table) const {
  if (const std::size_t count = state_of(table).columns.size(); count > most_columns)
    throw FileError(path_, fmt::format("would have {} columns, but HDF5's limit is {}", count, most_columns));
  const RecordLayout layout(table);
  const auto create = [layout, rows = static_cast<hsize_t>(table.size()),
                       mark = signature_text(target_.options.producer)](hid_t group) {
    Hdf5Id dataset = create_contiguous(group, layout.type(), {rows});
    write_attribute(dataset, signature_attribute, mark);
    return dataset;
  };
  std::vector<std::byte> records = layout.encode(table);
  return {.target = target_, .create = create, .bytes = std::ssize(records), .values = std::move(records)};
}

}  // namespace imgcache::detail
