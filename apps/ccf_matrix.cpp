#include "ccf_matrix.hpp"

#include <fmt/core.h>

#include <cmath>
#include <iterator>

#include "io/file_name.hpp"

namespace imgcache::app {

MatrixFile::MatrixFile(Run& run, const std::string& path, const Input& images, const Stack& references)
    : cache_(run.cache()), images_(&images.file.reader()), columns_(references.size()) {
  const std::string extension = detail::lower_case_extension(detail::split_file_name(path).file);
  if (!extension.empty() && extension != ".csv" && extension != ".txt") {
    stack_ = &run.outputs().stack(path);
    return;
  }
  text_ = &run.outputs().text(path);
  std::string header;
  for (std::int64_t column = 0; column < columns_; ++column)
    header += fmt::format("{},", references.index(column));
  text_->append(images_.header(header + "status"));
}

std::int64_t MatrixFile::rows_per_step() const { return images_per_step({columns_}); }

void MatrixFile::append(std::int64_t first_position, const ScoreMatrix& matrix) {
  for (const Match& match : matrix.matches) failures_.count(match.status);
  if (stack_ != nullptr) {
    stack_->append(Stack(cache_, {columns_}, matrix.scores));
    return;
  }
  for (std::int64_t row = 0; row < std::ssize(matrix.matches); ++row) {
    std::string cells;
    for (std::int64_t column = 0; column < columns_; ++column) {
      const float score = matrix(row, column);
      if (!std::isnan(score)) fmt::format_to(std::back_inserter(cells), "{:.6f}", score);
      cells += ',';
    }
    cells += to_string(matrix.matches[row].status);
    text_->append(images_.line(first_position + row, cells));
  }
}

}  // namespace imgcache::app
