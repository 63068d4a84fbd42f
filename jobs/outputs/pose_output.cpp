#include "outputs/pose_output.hpp"

namespace imgcache::jobs {
namespace {

Cells cells_without_result(Status status, bool with_probability) {
  Cells cells = {"-1", "", "", "", "", "", std::string(to_string(status))};
  if (with_probability) cells.emplace_back();
  return cells;
}

}  // namespace

PoseFormat pose_format(const std::string& path) {
  const std::string extension = detail::table_extension(path);
  return extension == ".star" ? PoseFormat::star : extension == ".lst" ? PoseFormat::lst : PoseFormat::csv;
}

detail::ListContent list_content(const detail::OpenFile& particles) {
  return {.path = particles.path(), .reader = &particles.reader(), .list = particles.reader().list()};
}

Cells assignment_cells(const detail::Assignment& assignment, bool with_probability) {
  if (!assignment.pose) return cells_without_result(Status::no_pose, with_probability);
  Cells cells = pose_cells(assignment.reference.value_or(-1), *assignment.pose);
  cells.push_back(assignment.score ? score_cell(*assignment.score) : "");
  cells.emplace_back("ok");
  if (with_probability) cells.push_back(assignment.probability ? score_cell(*assignment.probability) : "");
  return cells;
}

PoseOutput::PoseOutput(Run& run, const std::string& path, detail::ListContent content)
    : PoseOutput(run, run.outputs().poses(path), std::move(content)) {}

PoseOutput::PoseOutput(Run& run, detail::TextOutput& file, detail::ListContent content)
    : run_(&run), path_(file.path()), references_(content.references), probabilities_(content.probabilities) {
  const PoseFormat format = pose_format(path_);
  if (format == PoseFormat::csv) {
    table_.emplace(file, assignment_columns, *content.reader, content.path, run.options().open,
                   probabilities_ ? probability_column : "");
    return;
  }
  if (!run.options().open.axes.empty() && !content.new_stack && !content.list) {
    throw FileError(path_,
                    "STAR and LST cannot hold --axes, so they would name other pixels; write CSV, or convert "
                    "the input first");
  }
  content.producer = run.options().write.producer;
  list_ = format == PoseFormat::star ? open_star_writer(file, content) : open_lst_writer(file, content);
  for (const std::string& remark : list_->notes()) run.note(path_, remark);
}

void PoseOutput::add(std::int64_t position, const Alignment& alignment) {
  if (alignment.status == Status::ok) {
    const std::int64_t number =
        references_ != nullptr ? references_->index(alignment.reference) : alignment.reference;
    add(position, detail::Assignment{number, alignment.pose, alignment.score});
  } else if (table_) {
    table_->add(position, cells_without_result(alignment.status, probabilities_));
  } else if (alignment.status != Status::rejected) {
    ++left_out_;
  }
}

void PoseOutput::add(std::int64_t position, const detail::Assignment& assignment) {
  table_ ? table_->add(position, assignment_cells(assignment, probabilities_))
         : list_->add(position, assignment);
}

void PoseOutput::finish() {
  if (table_) return table_->finish();
  list_->finish();
  if (left_out_ > 0) run_->note(path_, count_images(left_out_) + " without a result left out");
  if (const auto advice = list_->advice()) run_->warn_last(path_, *advice);
}

}  // namespace imgcache::jobs
