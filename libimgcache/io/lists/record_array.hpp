#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/number_type.hpp"
#include "io/file/input_file.hpp"

namespace imgcache::detail {

/// Whether it starts as NumPy's .npy files do.
bool is_npy(const InputFile& file);

/// One of NumPy's arrays of records, as a .npy file holds it.
class RecordArray {
 public:
  struct Field {
    std::int64_t offset = 0;         ///< in a record
    std::int64_t count = 1;          ///< of numbers or characters
    std::optional<NumberType> type;  ///< nothing for text
  };

  /// Reads the header alone. Throws FileError for any other array.
  explicit RecordArray(const InputFile& file);
  /// Before any value is asked for.
  void load(const InputFile& file);

  std::int64_t size() const { return size_; }
  /// Null if there is none.
  const Field* find(const std::string& name) const;

  double number(const Field& field, std::int64_t row, std::int64_t element = 0) const;
  /// The bytes as they are, without the zeros at their end.
  std::string_view text(const Field& field, std::int64_t row) const;

 private:
  void read_header(std::string text);

  std::map<std::string, Field> fields_;
  std::int64_t size_ = 0;
  std::int64_t record_bytes_ = 0;
  std::int64_t start_ = 0;
  std::string records_;
};

}  // namespace imgcache::detail
