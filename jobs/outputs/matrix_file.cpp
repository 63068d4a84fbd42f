#include "outputs/matrix_file.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/file/file_name.hpp"

namespace imgcache::jobs {

MatrixFile::MatrixFile(Run& run, const std::string& path, const Input& images, const Stack& references)
    : cache_(run.cache()), columns_(references.size()) {
  const std::string extension = detail::lower_case_extension(detail::split_file_name(path).file);
  if (!extension.empty() && extension != ".csv" && extension != ".tsv" && extension != ".txt" &&
      extension != ".json") {
    stack_ = &run.outputs().stack(path);
    return;
  }
  std::string header;
  for (std::int64_t column = 0; column < columns_; ++column)
    header += fmt::format("{},", references.index(column));
  table_.emplace(run.outputs().text(path), header + "status", images.file.reader(), images.path,
                 images.file.options());
}

std::int64_t MatrixFile::rows_per_step() const { return images_per_step({columns_}); }

void MatrixFile::append(std::int64_t first_position, const ScoreMatrix& matrix) {
  if (stack_ != nullptr) {
    stack_->append(Stack(cache_, {columns_}, matrix.scores));
    return;
  }
  for (std::int64_t row = 0; row < std::ssize(matrix.matches); ++row) {
    Cells cells;
    for (std::int64_t column = 0; column < columns_; ++column) {
      const float score = matrix(row, column);
      cells.push_back(std::isnan(score) ? "" : score_cell(score));
    }
    cells.emplace_back(to_string(matrix.matches[row].status));
    table_.value().add(first_position + row, cells);
  }
}

void MatrixFile::finish() {
  if (table_) table_->finish();
}

}  // namespace imgcache::jobs
