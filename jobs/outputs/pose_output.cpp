#include "outputs/pose_output.hpp"

namespace imgcache::jobs {
namespace {

Cells cells_without_result(std::string_view status) {
  return {"-1", "", "", "", "", "", std::string(status)};
}

}  // namespace

PoseFormat pose_format(const std::string& path) {
  const std::string extension = detail::table_extension(path);
  return extension == ".star" ? PoseFormat::star : extension == ".lst" ? PoseFormat::lst : PoseFormat::csv;
}

detail::ListContent list_content(const detail::OpenFile& particles) {
  return {.path = particles.path(), .reader = &particles.reader(), .list = particles.reader().list()};
}

Cells assignment_cells(const detail::Assignment& assignment) {
  if (!assignment.pose) return cells_without_result("no_pose");
  Cells cells = pose_cells(assignment.reference.value_or(-1), *assignment.pose);
  cells.push_back(assignment.score ? score_cell(*assignment.score) : "");
  cells.emplace_back("ok");
  return cells;
}

PoseOutput::PoseOutput(Run& run, const std::string& path, detail::ListContent content)
    : run_(&run), path_(path), references_(content.references) {
  detail::TextOutput& file = run.outputs().poses(path);
  const PoseFormat format = pose_format(path);
  if (format == PoseFormat::csv) {
    table_.emplace(file, assignment_columns, *content.reader, content.path, run.options().open);
    return;
  }
  if (!run.options().open.axes.empty() && !content.new_stack && !content.list) {
    throw FileError(path,
                    "STAR and LST cannot hold --axes, so they would name other pixels; write CSV, or convert "
                    "the input first");
  }
  content.producer = run.options().write.producer;
  list_ = format == PoseFormat::star ? open_star_writer(file, content) : open_lst_writer(file, content);
  for (const std::string& remark : list_->notes()) run.note(path, remark);
}

void PoseOutput::add(std::int64_t position, const Alignment& alignment) {
  if (alignment.status == Status::ok) {
    const std::int64_t number =
        references_ != nullptr ? references_->index(alignment.reference) : alignment.reference;
    add(position, detail::Assignment{number, alignment.pose, alignment.score});
  } else if (table_) {
    table_->add(position, cells_without_result(to_string(alignment.status)));
  } else {
    ++left_out_;
  }
}

void PoseOutput::add(std::int64_t position, const detail::Assignment& assignment) {
  table_ ? table_->add(position, assignment_cells(assignment)) : list_->add(position, assignment);
}

void PoseOutput::finish() {
  if (table_) return table_->finish();
  list_->finish();
  if (left_out_ > 0) run_->note(path_, count_images(left_out_) + " without a result left out");
  if (const auto advice = list_->advice()) run_->warn_last(path_, *advice);
}

}  // namespace imgcache::jobs
