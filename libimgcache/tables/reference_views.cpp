#include "tables/reference_views.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/pose_algebra.hpp"
#include "io/lists/star_list.hpp"
#include "tables/named_files.hpp"

namespace imgcache::detail {

ReferenceViews::ReferenceViews(const ListContent& content) : content_(content) {
  const Reader* references = content.references;
  if (references == nullptr) return;
  const std::int64_t count = references->info().count;
  if (const auto* star = dynamic_cast<const StarList*>(references->list().get())) {
    class_numbers_ = star->class_numbers();
    has_directions_ = star->has_column(StarField::rot) || star->has_column(StarField::tilt);
    for (std::int64_t row = 0; row < count; ++row) {
      const auto size = references->optics(row).pixel_size();
      const Assignment own = star->assignment(row, size ? size : content.pixel_size());
      views_.push_back(own.view.value_or(View{.pose = own.pose.value_or(Pose())}));
    }
  } else if (view_in(references->header(0))) {
    has_directions_ = true;
    for (std::int64_t position = 0; position < count; ++position)
      views_.push_back(view_in(references->header(position)).value_or(View()));
  }
}

std::int64_t ReferenceViews::class_number(std::int64_t reference) const {
  return class_numbers_.empty() ? reference + 1 : class_numbers_.at(reference);
}

std::optional<std::string> ReferenceViews::unusual_class_numbers() const {
  const auto counts_on = [next = std::int64_t{1}](std::int64_t number) mutable { return number == next++; };
  if (std::ranges::all_of(class_numbers_, counts_on)) return std::nullopt;
  return fmt::format("{}", fmt::join(class_numbers_, " "));
}

Assignment ReferenceViews::restate(std::int64_t position, Assignment assignment) const {
  if (!assignment.pose || content_.reader == nullptr) return assignment;
  const Reader& particles = *content_.reader;
  const Pose reversal = row_reversal(particles.info().shape.ny);
  const bool top_first = !content_.new_stack && tiff_rows_at(particles, position) == TiffRows::top;
  const Pose found = *assignment.pose;
  if (top_first) {
    assignment.pose = in_other_row_order(found, particles.info().shape.ny);
    assignment.view.reset();
  }
  if (views_.empty() || !assignment.reference) return assignment;

  const std::int64_t reference = position_of_number(*content_.references, *assignment.reference).value();
  View view = views_[reference];
  if (view.pose.tx != 0 || view.pose.ty != 0) {
    const double magnification = content_.magnification(position, reference);
    view.pose.tx *= magnification;
    view.pose.ty *= magnification;
  }
  if (content_.references_reversed) view.pose = compose(view.pose, reversal);
  view.pose = compose(view.pose, top_first ? compose(found, reversal) : found);
  if (has_directions_) {
    view = unmirrored(view);
  } else if (view.pose.mirror && !found.mirror) {
    view.pose = compose(reversal, view.pose);  // a class has no hand of its own
  }
  assignment.view = view;
  return assignment;
}

}  // namespace imgcache::detail
