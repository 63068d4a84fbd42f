#include "run/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>

#include "run/messages.hpp"

namespace imgcache::jobs {

Input input_of(const detail::OpenFile& file, const ImageRange& range, Cache& cache) {
  const Stack whole = file.stack(cache);
  const auto [first, last] = select_images(file.path(), range, whole.size(),
                                           [&](std::int64_t position) { return whole.index(position); });
  return {file.path(), whole.slice(first, last), first, whole.size(), file, whole};
}

void require_input_names(const std::vector<std::string>& paths) {
  if (paths.empty() || std::ranges::count(paths, "") > 0) throw UsageError("an input has no name");
}

PixelType type_to_keep(const detail::OpenFile& file) {
  const std::string& stored = file.reader().info().pixel_type;
  if (!stored.ends_with("int32") && !stored.ends_with("64")) return file.reader().type();
  throw FileError(file.path(),
                  fmt::format("has pixels of {}, which are read as float32, so --type same cannot keep "
                              "them; name the type to write",
                              stored));
}

void mark_unreadable(const Input& input, std::int64_t position, Status& status) {
  if (input.file.reader().unreadable(position)) status = Status::unreadable;
}

Positions select_images(const std::string& path, const ImageRange& range, std::int64_t count,
                        const std::function<std::int64_t(std::int64_t)>& number) {
  if (count == 0) throw FileError(path, "holds no images");
  const auto position_of = [&](std::int64_t wanted) {
    using Position = boost::counting_iterator<std::int64_t>;
    return *std::partition_point(Position(0), Position(count),
                                 [&](std::int64_t position) { return number(position) < wanted; });
  };
  const std::int64_t end = number(count - 1) + 1;
  const std::int64_t last = range.last.value_or(end);
  if (range.first >= end || last > end) {
    throw FileError(
        path, fmt::format("--images {} goes beyond the last image, number {}", to_string(range), end - 1));
  }
  const Positions positions{position_of(range.first), position_of(last)};
  if (positions.first == positions.last) {
    throw FileError(path, fmt::format("--images {} falls in a gap between its images", to_string(range)));
  }
  return positions;
}

Error shape_mismatch(const Input& images, const Input& references, const std::string& need) {
  return Error{fmt::format("{} has images of {} and {} of {}, but they must {}", images.path,
                           to_string(images.images.shape()), references.path,
                           to_string(references.images.shape()), need)};
}

void require_planes(const Input& images) {
  const Shape shape = images.images.shape();
  if (shape.nz == 1) return;
  throw FileError(images.path,
                  fmt::format("holds volumes of {}, but 2D images are needed (--stack takes their sections)",
                              to_string(shape)));
}

void require_equal_planes(const Input& images, const Input& references) {
  const Shape shape = images.images.shape();
  if (shape != references.images.shape()) throw shape_mismatch(images, references, "have one shape");
  if (shape.nz > 1) throw shape_mismatch(images, references, "not be volumes (--stack takes their sections)");
}

PairedReferences::PairedReferences(const Input& images, const Input& references)
    : references_(references.images), first_(images.first) {
  if (references.total != 1 && references.total != images.total) {
    throw Error(fmt::format("{} has {} and {} has {}, but maps need one reference, or one for each image",
                            images.path, count_images(images.total), references.path, references.total));
  }
}

Stack PairedReferences::with(const Stack& batch, std::int64_t position,
                             const std::function<Stack(const Stack&)>& use) const {
  if (references_.size() == 1) return use(references_);
  const Stack paired = references_.slice(first_ + position, first_ + position + batch.size());
  Stack result = use(paired);
  paired.evict();
  return result;
}

}  // namespace imgcache::jobs
