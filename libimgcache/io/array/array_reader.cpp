#include "io/array/array_reader.hpp"

#include <fmt/core.h>

#include <imgcache/core/bytes.hpp>

#include "core/workers.hpp"
#include "io/array/slabs.hpp"
#include "io/format_list.hpp"

namespace imgcache::detail {
namespace {

class ArrayReader final : public Reader {
 public:
  ArrayReader(ArrayFile file, std::string_view slice, const OpenOptions& options)
      : source_(std::move(file.source)),
        view_(source_->lengths(), file.labels, slice, options),
        block_(source_->block().empty() ? view_.close_together() : source_->block()),
        slabs_(*source_, view_, block_),
        info_(std::move(file.info)) {
    info_.count = view_.count();
    info_.shape = view_.shape();
    info_.axes = view_.axes();
    info_.pixel_size = view_.pixel_size()[0];
    std::ranges::copy(view_.notes(), std::back_inserter(info_.notes));
    header_ = common_header(info_);
    add_other_pixel_sizes();
    if (const auto time = std::ranges::find(info_.axes, 't', &Axis::name);
        time != info_.axes.end() && file.labels.frame_interval)
      header_.set(frame_interval_key,
                  *file.labels.frame_interval * static_cast<double>(std::abs(time->step)));
    for (const auto& [key, value] : slice.empty() ? file.header : Header()) header_.set(key, value);
    shares_blocks_ = slabs_.around(0).count > 1 || (info_.count > 1 && slabs_.around(1).count > 1);
  }

  const FileInfo& info() const override { return info_; }
  PixelType type() const override { return source_->type(); }
  bool optics_vary() const override { return false; }
  Header header(std::int64_t /*position*/) const override { return header_; }
  std::vector<std::string> linked_files() const override { return source_->linked_files(); }
  std::optional<DatasetFacts> dataset() const override { return source_->dataset(); }
  std::int64_t images_stored_together() const override { return slabs_.around(0).count; }

  std::optional<PlainPixels> plain_pixels() const override {
    return view_.is_all_in_order() ? source_->plain_pixels() : std::nullopt;
  }

  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count) const override {
    if (!view_.is_all_in_order() && !view_.reverses_only_rows()) return nullptr;
    const std::int64_t size = info_.shape.size();
    return source_->compressed(first * size, count * size, view_.reverses_only_rows());
  }

  bool divides_into_rows() const override {
    if (!view_.is_all_in_order() && !view_.reverses_only_rows()) return false;
    const Lengths lengths = source_->lengths();
    if (lengths.size() < 2 || info_.shape != Shape{lengths.back(), lengths[lengths.size() - 2]}) return false;
    // A block that two threads' rows meet in is decoded twice.
    return !shares_blocks_ && block_[block_.size() - 2] * info_.shape.nx * size_of(type()) <= 32_KiB;
  }

  void read_rows(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    const std::int64_t nx = info_.shape.nx;
    const std::int64_t ny = info_.shape.ny;
    for (std::int64_t done = 0, run = 0; done < count; done += run) {
      const std::int64_t y = (first + done) % ny;
      run = std::min(ny - y, count - done);
      ArrayPart part = view_.parts_of({(first + done) / ny, 1}, to)[0];
      ArrayPart::Range& rows = part.ranges[part.ranges.size() - 2];
      rows.start = rows.stride < 0 ? ny - y - run : y;
      rows.count = run;
      part.to = to + (rows.stride < 0 ? done + run - 1 : done) * nx;
      source_->read(part);
    }
  }

  std::optional<std::string> damage(std::int64_t position) const override {
    return source_->damage(view_.parts_of({position, 1}, {nullptr, PixelType::uint8})[0]);
  }

  void read(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    if (!shares_blocks_) return read_directly({first, count}, to);
    for (ImageRun run{first, 0}; run.end() < first + count; to = to + run.count * info_.shape.size()) {
      const ImageRun slab = slabs_.around(run.end());
      run = {run.end(), std::min(slab.end(), first + count) - run.end()};
      run.count == slab.count ? read_directly(run, to) : slabs_.read(run, to);
    }
  }

 private:
  void add_other_pixel_sizes() {
    const auto [x, y, z] = view_.pixel_size();
    const auto differs = [&](std::optional<double> size) {
      return info_.pixel_size && size && std::abs(*size / *info_.pixel_size - 1) > 1e-3;
    };
    if (z && differs(z) && info_.shape.nz > 1) header_.set("apix_z", *z);
    if (!x || !y || !differs(y)) return;
    header_.set("apix_y", *y);
    info_.notes.push_back(fmt::format(
        "pixels measure {:.4g} along x and {:.4g} along y; where one size is needed, the first is used", *x,
        *y));
  }

  void read_directly(ImageRun images, PixelPointer to) const {
    if (images.count * info_.shape.size() * size_of(to.type) <= 1_MiB) {
      for (const ArrayPart& part : view_.parts_of(images, to)) source_->read(part);
      return;
    }
    const std::vector<ArrayPart> tasks = tasks_of(view_, block_, images, to);
    Workers::share(std::ssize(tasks), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t task = begin; task < end; ++task) source_->read(tasks[task]);
    });
  }

  std::unique_ptr<const ArraySource> source_;
  ArrayView view_;
  Lengths block_;
  Slabs slabs_;
  bool shares_blocks_ = false;
  FileInfo info_;
  Header header_;
};

}  // namespace

std::unique_ptr<Reader> open_array_reader(ArrayFile file, std::string_view slice,
                                          const OpenOptions& options) {
  parse_axes(options.axes);
  const std::string path = file.path;
  try {
    return std::make_unique<ArrayReader>(std::move(file), slice, options);
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    throw FileError(path, error.what());
  }
}

}  // namespace imgcache::detail
