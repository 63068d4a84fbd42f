#include "support/pose_output.hpp"

#include <fmt/core.h>

#include "io/file_name.hpp"

namespace imgcache::app {

PoseFormat pose_format(const std::string& path) {
  const std::string extension = detail::lower_case_extension(path);
  return extension == ".star" ? PoseFormat::star : extension == ".lst" ? PoseFormat::lst : PoseFormat::csv;
}

detail::ListContent list_content(const detail::OpenFile& particles) {
  return {.path = particles.path(), .reader = &particles.reader(), .list = particles.reader().list()};
}

std::string assignment_cells(const detail::Assignment& assignment) {
  if (!assignment.pose) return "-1,,,,,,no_pose";
  return fmt::format("{},{},{},ok", assignment.reference.value_or(-1), pose_cells(*assignment.pose),
                     assignment.score ? score_cell(*assignment.score) : "");
}

PoseOutput::PoseOutput(Run& run, const std::string& path, const detail::ListContent& content,
                       const detail::Reader* references)
    : file_(&run.outputs().poses(path)), particles_(content.reader), references_(references) {
  const PoseFormat format = pose_format(path);
  if (format == PoseFormat::csv) {
    file_->append(particles_.header(assignment_columns));
    return;
  }
  detail::ListContent marked = content;
  marked.producer = run.options().write.producer;
  list_ = format == PoseFormat::star ? open_star_writer(*file_, marked) : open_lst_writer(*file_, marked);
  for (const std::string& remark : list_->notes()) run.note(path, remark);
}

void PoseOutput::add(std::int64_t position, const Alignment& alignment) {
  if (alignment.status == Status::ok) {
    add(position, detail::Assignment{alignment.reference, alignment.pose, alignment.score});
  } else if (list_) {
    ++left_out_;
  } else {
    file_->append(particles_.line(position, fmt::format("-1,,,,,,{}", to_string(alignment.status))));
  }
}

void PoseOutput::add(std::int64_t position, const detail::Assignment& assignment) {
  if (list_) return list_->add(position, assignment);
  detail::Assignment numbered = assignment;
  if (assignment.reference && references_ != nullptr)
    numbered.reference = references_->index(*assignment.reference);
  file_->append(particles_.line(position, assignment_cells(numbered)));
}

void PoseOutput::finish() {
  if (list_) list_->finish();
  if (left_out_ > 0)
    inform(fmt::format("note: {}: {} without a result left out", file_->path(), count_images(left_out_)));
}

}  // namespace imgcache::app
