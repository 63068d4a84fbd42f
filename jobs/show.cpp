#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <imgcache/jobs/files.hpp>

#include "batch/file_job.hpp"
#include "outputs/class_counts.hpp"
#include "pictures/contact_sheet.hpp"
#include "pictures/plane.hpp"

namespace imgcache {
namespace jobs {
namespace {

constexpr std::int64_t most_shown_volumes = 16;
constexpr std::int64_t most_shown_slices = 64;  // of all volumes together

/// Makes the pictures of a sheet, which are smaller the more there are.
class TileMaker {
 public:
  TileMaker(Shape shape, std::int64_t tiles) : shape_(shape) {
    const auto across = static_cast<int>(std::ceil(std::sqrt(tiles)));
    longest_ = std::min(2048 / across, 1024);
    enlarged_ = std::clamp(640 / across, 128, 512);
  }

  /// Of these slices of one image, which share a contrast.
  std::vector<Canvas> draw(const std::vector<float>& image, const std::vector<std::int64_t>& slices) const {
    if (shape_.rank() == 1) return {draw_curve(image, 2 * enlarged_, enlarged_ / 2)};
    std::vector<Plane> planes;
    for (const std::int64_t z : slices)
      planes.push_back(shrunk(image.data() + z * shape_.nx * shape_.ny, shape_.nx, shape_.ny, longest_));
    const GreyRange contrast = robust_contrast(planes);
    std::vector<Canvas> pictures;
    for (const Plane& plane : planes)
      pictures.push_back(draw_plane(plane, contrast, std::max(enlarged_ / std::max(plane.nx, plane.ny), 1)));
    return pictures;
  }

 private:
  Shape shape_;
  int longest_;
  int enlarged_;  ///< small images grow up to this size
};

/// Evenly spaced, with the central one among them.
std::vector<std::int64_t> choose_slices(std::int64_t nz, std::int64_t most) {
  const std::int64_t step = (nz + most - 1) / most;
  std::vector<std::int64_t> slices;
  for (std::int64_t z = nz / 2 % step; z < nz; z += step) slices.push_back(z);
  return slices;
}

/// An image of the sheet, and what is known of it as a class average.
struct ShownImage {
  std::int64_t position = 0;
  std::string count{};
  std::optional<double> quality{};
  bool good = false;
};

/// In the file's order, or the best first if classify has judged them.
std::vector<ShownImage> shown_images(const ShowJob& job, Run& run, const detail::Reader& reader,
                                     Positions shown) {
  std::vector<ShownImage> images;
  bool averaged = false;  // EMAN2 gives single particles a count of 0 or 1
  for (std::int64_t position = shown.first; position < shown.last; ++position) {
    const Header header = reader.header(position);
    const auto* count = header.find<std::int64_t>("ptcl_repr");
    images.push_back({position, count != nullptr ? fmt::format("n={}", *count) : ""});
    averaged = averaged || (count != nullptr && *count > 1);
  }
  if (averaged) return images;
  ClassCounts table;
  try {
    if (job.images.size() == 1) table = read_class_counts(job.images[0], reader.info().count);
  } catch (const FileError& error) {
    run.note(job.images[0], fmt::format("no counts are shown, because of {}", error.what()));
  }
  for (ShownImage& image : images) {
    image.count = table.counts.empty() ? "" : fmt::format("n={}", table.counts[image.position]);
    if (table.qualities.empty()) continue;
    image.quality = table.qualities[image.position];
    image.good = table.good[image.position];
  }
  std::ranges::stable_sort(images, std::greater(), &ShownImage::quality);
  return images;
}

std::vector<std::string> sheet_title(const detail::OpenFile& file, std::int64_t shown, std::int64_t slices) {
  constexpr std::size_t longest_name = 60;
  const FileInfo& info = file.reader().info();
  std::string name = file.path();
  if (name.size() > longest_name) name.replace(0, name.size() - longest_name + 3, "...");
  std::string facts = shown < info.count ? fmt::format("{} of ", shown) : "";
  facts += fmt::format("{}, {}", count_images(info.count), to_string(info.shape));
  if (info.pixel_size) facts += fmt::format(", {:.4g} A/pixel", *info.pixel_size);
  if (slices < info.shape.nz) facts += fmt::format(", {} of {} slices", slices, info.shape.nz);
  constexpr std::size_t longest_line = 80;
  if (name.size() + facts.size() > longest_line) return {name, facts};
  return {name + ": " + facts};
}

void run_show(const ShowJob& job, Run& run) {
  const detail::OpenFile file = run.open_file(job.images);
  const detail::Reader& reader = file.reader();
  const Shape shape = reader.info().shape;
  const bool volumes = shape.nz > 1;
  Positions shown = select_images(file.path(), run.options().images, reader.info().count,
                                  [&](std::int64_t position) { return reader.index(position); });
  const std::int64_t chosen = shown.last - shown.first;
  const std::int64_t count = std::min(chosen, volumes ? most_shown_volumes : ShowJob::most_images);
  shown.last = shown.first + count;
  if (count < chosen)
    run.note(file.path(), fmt::format("only the first {} of {} are shown; choose others with --images {}:",
                                      count, count_images(chosen), reader.index(shown.last)));
  const std::vector<std::int64_t> slices = choose_slices(shape.nz, volumes ? most_shown_slices / count : 1);
  const std::vector<ShownImage> images = shown_images(job, run, reader, shown);
  detail::OutputFile& output = run.outputs().document(job.output, ".png");

  run.start(count);
  const TileMaker maker(shape, count * std::ssize(slices));
  std::vector<Tile> tiles;
  std::vector<float> image(shape.size());
  for (std::int64_t done = 0; done < count; run.advance(++done)) {
    const ShownImage& own = images[done];
    reader.read(own.position, 1, image.data());
    const std::int64_t number = reader.index(own.position);
    for (auto z = slices.begin(); Canvas & picture : maker.draw(image, slices)) {
      std::string label = !volumes                  ? std::to_string(number)
                          : reader.info().count > 1 ? fmt::format("{} z={}", number, *z++)
                                                    : fmt::format("z={}", *z++);
      tiles.push_back({std::move(picture), std::move(label), volumes ? "" : own.count, own.good});
    }
  }
  std::vector<std::string> title = sheet_title(file, count, std::ssize(slices));
  if (images.front().quality) {
    const auto good = std::ranges::count_if(images, &ShownImage::good);
    title.push_back(good > 0 ? fmt::format("The best first; {} good, in frames", good)
                             : "The best first; none is good");
  }
  output.append(contact_sheet(title, tiles).png());
}

}  // namespace
}  // namespace jobs

JobSummary run(const ShowJob& job, const RunOptions& options) {
  return jobs::launch_on_files({.name = "show"}, options, job, jobs::run_show,
                               {&ShowJob::images, {{"-o", &ShowJob::output}}});
}

}  // namespace imgcache
