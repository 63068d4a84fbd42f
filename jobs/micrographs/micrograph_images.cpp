#include "micrographs/micrograph_images.hpp"

#include <fmt/core.h>

#include "tables/named_files.hpp"

namespace imgcache::jobs {

MicrographImages::Opened MicrographImages::open(const Micrograph& source) {
  OpenOptions options = options_;
  options.stack = true;
  if (source.is_listed) options.tiff_rows = TiffRows::bottom;
  if (!file_ || file_->path() != source.file || file_->options().tiff_rows != options.tiff_rows)
    file_.emplace(source.file, options);
  const FileInfo& info = file_->reader().info();
  if (info.shape.rank() != 2 || (!source.number && info.count != 1))
    throw FileError(source.file, fmt::format("holds {} of {}, but one 2D image is needed",
                                             count_images(info.count), to_string(info.shape)));
  const std::optional<std::int64_t> position =
      source.number ? detail::position_of_number(file_->reader(), *source.number) : 0;
  if (!position)
    throw FileError(source.file, fmt::format("has no image {}, counted from 1", *source.number + 1));
  const Stack image = info.count == 1 ? file_->stack(cache_) : file_->stack(cache_, {*position});
  const auto describe = [size = source.microscope.pixel_size, ctf = source.ctf](Header& header,
                                                                                std::int64_t) {
    if (size) header.set_pixel_size(*size);
    if (ctf) header.set_ctf(*ctf);
  };
  return {*file_, *position, image.with_headers(describe)};
}

}  // namespace imgcache::jobs
