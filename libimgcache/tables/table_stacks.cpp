// The part of tables that needs the cache.

#include <fmt/core.h>

#include "core/magnification.hpp"
#include "image/stack_state.hpp"
#include "io/open_stack.hpp"
#include "tables/table_images.hpp"

namespace imgcache {

Stack open_stack(Cache& cache, const Table& table, const OpenOptions& options) {
  using namespace detail;
  const TableImages images = as_argument(table, [&] { return open_images(table, options); });
  const OpenFile file(images.name, images.reader, images.options);
  const Stack all = file.stack_that_warns(cache);
  return images.positions == count_up(all.size()) ? all : file.stack(cache, images.positions);
}

Table Table::with_poses(std::span<const Alignment> poses, const Stack& images) const {
  using namespace detail;
  if (images.size() != size() || std::ssize(poses) != size())
    refuse_table(*this, fmt::format("has {} rows, but there are {} images and {} poses", size(),
                                    images.size(), poses.size()));
  if (size() == 0 || !names_files(*this)) return with_poses(poses);

  const TableImages own = as_argument(*this, [&] { return open_images(*this); });
  const bool same_box = images.shape() == own.reader->info().shape;
  std::vector scaled(poses.begin(), poses.end());
  const auto optics = optics_of(images);
  for (std::int64_t row = 0; row < size(); ++row) {
    const auto from = optics(row).pixel_size();
    const auto to = own.reader->optics(own.positions[row]).pixel_size();
    if (same_box && (!from || !to || from == placeholder_pixel_size || to == placeholder_pixel_size))
      continue;
    if (!from || !to) {
      refuse_table(
          *this,
          fmt::format(
              "its images are {} and those that were aligned are {}, but {} have no pixel size; scale "
              "the shifts to its pixels yourself, and give the poses alone",
              to_string(own.reader->info().shape), to_string(images.shape()), to ? "those" : "its own"));
    }
    scaled[row].pose.tx *= *from / *to;
    scaled[row].pose.ty *= *from / *to;
  }
  return with_poses(scaled);
}

}  // namespace imgcache
