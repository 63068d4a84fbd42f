#include "picks/score_maps.hpp"

#include <imgcache/core/interruption.hpp>

#include "core/header_keys.hpp"

namespace imgcache::jobs {

ScoreMaps::ScoreMaps(Run& run, const std::string& path, std::span<const Micrograph> images)
    : cache_(run.cache()), writer_(run.outputs().stack(path)), count_(std::ssize(images)) {
  MicrographImages opener(cache_, run.options().open);
  for (const Micrograph& source : images) {
    Interruption::check();
    try {
      const Stack image = opener.open(source).image;
      shape_ = {std::max(shape_.nx, image.shape().nx), std::max(shape_.ny, image.shape().ny)};
      if (header_) continue;
      header_.emplace();
      for (const auto& [key, value] : image.header(0)) {
        if (key == detail::bottom_up_key) header_->set(key, value);
      }
    } catch (const FileError&) {
      continue;  // its turn tells the cause
    }
  }
}

void ScoreMaps::add(std::int64_t position, const ImageResult& result) {
  fill_up_to(position);
  const auto [nx, ny, nz] = result.shape;
  if (nx > shape_.nx || ny > shape_.ny || nx * ny != std::ssize(result.map))
    throw Error("has another size than when the job began");
  Image map(cache_, shape_);
  {
    const auto pixels = map.modify_cpu();
    for (std::int64_t y = 0; y < ny; ++y) std::copy_n(&result.map[y * nx], nx, pixels.data() + y * shape_.nx);
  }
  append(map, ImagePicks::from(result.values).pixel_size);
}

void ScoreMaps::fill_up_to(std::int64_t position) {
  while (writer_.size() < position) append(Image(cache_, shape_), std::nullopt);
}

void ScoreMaps::append(const Stack& map, std::optional<double> pixel_size) {
  Header header = header_.value_or(Header());
  if (pixel_size) header.set_pixel_size(*pixel_size);
  writer_.append(map.with_headers([header](Header& own, std::int64_t) { own = header; }));
}

}  // namespace imgcache::jobs
