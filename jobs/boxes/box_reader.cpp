#include "boxes/box_reader.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "boxes/box_cutting.hpp"
#include "cache/computed_source.hpp"
#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "core/pose_algebra.hpp"
#include "image/stack_state.hpp"
#include "io/cut_images.hpp"
#include "io/lists/star_list.hpp"

namespace imgcache::jobs {
namespace {

using detail::Reader;

class BoxSource final : public detail::StackSource, public detail::ComputedSource {
 public:
  BoxSource(Cache& cache, std::shared_ptr<const Reader> reader, std::shared_ptr<const BoxPlaces> places,
            const ExtractOptions& cutting, std::optional<std::vector<std::int64_t>> chosen)
      : reader_(std::move(reader)),
        cutting_(cache, std::move(places), cutting, BoxCutting::Reading::cached),
        chosen_(std::move(chosen)) {}

  std::shared_ptr<detail::Entry> compute(std::span<const std::int64_t> positions) const override {
    std::vector<std::int64_t> boxes(positions.size());
    std::ranges::transform(positions, boxes.begin(), std::bind_front(&BoxSource::index, this));
    return cutting_.cut(boxes).entry;
  }

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    detail::read_piece({compute_range(first, count), 0, count}, reinterpret_cast<float*>(to));
  }

  Header header(std::int64_t position) const override { return reader_->header(index(position)); }
  std::int64_t index(std::int64_t position) const override {
    return chosen_ ? (*chosen_)[position] : position;
  }
  bool mixes_pixel_sizes() const override { return reader_->mixes_pixel_sizes(); }

 private:
  std::shared_ptr<const Reader> reader_;
  BoxCutting cutting_;
  std::optional<std::vector<std::int64_t>> chosen_;
};

class BoxReader final : public Reader,
                        public detail::CutImages,
                        public std::enable_shared_from_this<BoxReader> {
 public:
  BoxReader(std::shared_ptr<const BoxPlaces> places, const ExtractOptions& cutting, detail::TextFile star,
            std::vector<std::string> notes, std::vector<std::string> skipped)
      : places_(std::move(places)),
        cutting_(cutting),
        list_(std::make_shared<detail::StarList>(std::move(star))),
        skipped_(std::move(skipped)) {
    std::ranges::copy(list_->notes(), std::back_inserter(notes));
    const std::int64_t side = cutting.size.value_or(cutting.box);
    info_ = {"picks",         "float32", list_->size(), {side, side}, list_->numbers(0).pixel_size(),
             std::move(notes)};
    for (const char* label : {micrograph_pixel_label, "rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle",
                              "rlnPhaseShift", "rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast",
                              detail::contrast_label, detail::tiff_rows_label}) {
      if (list_->table().column(label) || list_->optics_tables()[0].column(label))
        labels_.emplace_back(label);
    }
  }

  const FileInfo& info() const override { return info_; }
  std::shared_ptr<const detail::ImageList> list() const override { return list_; }
  std::vector<std::string> linked_files() const override { return places_->read.paths; }
  std::vector<std::string> skipped_stacks() const override { return skipped_; }
  bool mixes_pixel_sizes() const override { return list_->mixes_pixel_sizes(); }

  Header header(std::int64_t position) const override {
    Header header;
    list_->describe(position, header);
    if (places_->fields[places_->boxes[position].field].is_bottom_up) header.set(detail::bottom_up_key, true);
    return header;
  }

  /// For those who have no cache, such as pictures.
  void read(std::int64_t first, std::int64_t count, detail::PixelPointer to) const override {
    const std::lock_guard lock(mutex_);
    if (!own_) {
      Cache cache({.device = Device::cpu(), .host_memory = 1_GiB, .threads = 1});
      own_.emplace(cache, places_, cutting_, BoxCutting::Reading::sparse);
    }
    for (std::int64_t box = first; box < first + count; ++box, to = to + info_.shape.size())
      detail::read_piece(own_->cut({&box, 1}), to.floats());
  }

  std::shared_ptr<const detail::StackSource> source(
      Cache& cache, std::optional<std::vector<std::int64_t>> positions) const override {
    return std::make_shared<BoxSource>(cache, shared_from_this(), places_, cutting_, std::move(positions));
  }

  /// Not of the box itself: poses hold in any box of the same pixels.
  std::int64_t checksum() const override {
    const double binning = micrograph_pixels();
    const uLong start = crc32_z(0, reinterpret_cast<const Bytef*>(&binning), sizeof(binning));
    const auto bytes = std::as_bytes(std::span(places_->boxes));
    return static_cast<std::int64_t>(
        crc32_z(start, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  }

  std::vector<std::string> columns() const override {
    std::vector<std::string> names(detail::box_columns.begin(), detail::box_columns.end());
    names.insert(names.end(), labels_.begin(), labels_.end());
    return names;
  }

  std::vector<std::string> cells(std::int64_t position, const std::optional<Pose>& pose) const override {
    std::map<std::string_view, std::string_view> values;
    const auto add_row = [&](const detail::StarTable& table, std::int64_t row) {
      table.for_each_value(row, [&](std::size_t column, std::string_view value) {
        values.emplace(table.labels[column], detail::unquoted(value));
      });
    };
    add_row(list_->table(), position);
    std::apply(add_row, list_->optics_row(position));
    const auto plain = [&](std::string_view label) {
      const auto number = detail::to_number<double>(values[label]);
      return number ? fmt::format("{}", *number) : std::string(values[label]);
    };
    std::vector<std::string> cells = {std::string(values[micrograph_label]), plain(coordinate_x_label),
                                      plain(coordinate_y_label)};
    const auto stored = list_->numbers(position).origin(std::nullopt);
    for (const double origin : pose ? detail::origin_of(*pose) : stored.value_or(std::array{0.0, 0.0}))
      cells.push_back(fmt::format("{:.3f}", detail::rounded(origin * micrograph_pixels(), 3)));
    for (const std::string& label : labels_) cells.push_back(plain(label));
    return cells;
  }

 private:
  /// In one of a box's.
  double micrograph_pixels() const {
    return static_cast<double>(cutting_.box) / static_cast<double>(info_.shape.nx);
  }

  std::shared_ptr<const BoxPlaces> places_;
  ExtractOptions cutting_;
  std::shared_ptr<const detail::StarList> list_;
  std::vector<std::string> skipped_;
  FileInfo info_;
  std::vector<std::string> labels_;  ///< that tables take over
  mutable std::mutex mutex_;
  mutable std::optional<BoxCutting> own_;
};

}  // namespace

std::shared_ptr<const Reader> make_box_reader(std::shared_ptr<const BoxPlaces> places,
                                              const ExtractOptions& cutting, detail::TextFile star,
                                              std::vector<std::string> notes,
                                              std::vector<std::string> skipped) {
  return std::make_shared<BoxReader>(std::move(places), cutting, std::move(star), std::move(notes),
                                     std::move(skipped));
}

}  // namespace imgcache::jobs
