#include "io/array/array_view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <imgcache/core/error.hpp>

#include "core/axes.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr std::string_view image_letters = "xyz";

bool is_of_stack(char letter) { return letter != 0 && letter < 'x'; }

}  // namespace

ArrayView::ArrayView(const Lengths& lengths, const ArrayLabels& labels, std::string_view slice,
                     const OpenOptions& options)
    : pixel_size_(labels.pixel_size) {
  for (const SliceRange& range : apply_slice(slice, lengths)) dimensions_.push_back({range});
  name_axes(lengths, labels, options);
  apply_sections(options);
  if (Dimension* rows = find('y'); rows != nullptr && labels.reversed_rows) {
    rows->first += (rows->count - 1) * rows->step;
    rows->step = -rows->step;
  }
  for (std::size_t axis = 0; axis < image_letters.size(); ++axis) {
    const Dimension* along = find(image_letters[axis]);
    if (auto& size = pixel_size_[axis]; size && along != nullptr)
      *size *= static_cast<double>(std::abs(along->step));
  }
  find_strides();
  if (options.axes.empty()) note_channels(!slice.empty());
  ArrayPart all = parts_of({0, count_}, {nullptr, PixelType::uint8})[0];
  if (all.counts() != lengths) return;
  all_in_order_ = all.is_dense();
  if (all_in_order_ || lengths.size() < 2) return;
  all.ranges[lengths.size() - 2].stride *= -1;
  reverses_only_rows_ = all.is_dense();
}

ArrayView::Dimension* ArrayView::find(char letter) {
  const auto found = std::ranges::find(dimensions_, letter, &Dimension::letter);
  return found != dimensions_.end() ? &*found : nullptr;
}

/// One for each axis of the array, or for each that the slice has left.
void ArrayView::give_letters(std::string_view letters) {
  const bool for_all = letters.size() == dimensions_.size();
  for (std::size_t next = 0; Dimension & each : dimensions_) {
    each.letter = each.dropped ? '\0' : letters[next];
    next += for_all || !each.dropped ? 1 : 0;
  }
}

void ArrayView::name_axes(const Lengths& lengths, const ArrayLabels& labels, const OpenOptions& options) {
  Lengths left;  // as in the file, so that a narrow range does not change what an axis is taken for
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    if (!dimensions_[axis].dropped) left.push_back(lengths[axis]);
  }
  if (left.empty()) throw Error("the slice leaves a single pixel, and no axis");
  const std::string given = parse_axes(options.axes);
  const bool fits = given.size() == lengths.size() || given.size() == left.size();
  const bool told = !labels.axes.empty() && !labels.assumed;
  if (!given.empty() && !fits && !options.axes_if_untold) {
    throw Error(fmt::format("--axes {} names {} axes, but its shape is ({})", given, given.size(),
                            fmt::join(lengths, ", ")));
  }
  const bool as_given = fits && !(told && options.axes_if_untold);
  const std::string& letters = as_given ? given : labels.axes;
  if (!letters.empty()) give_letters(letters);

  // A section across the rows or the columns is an image of what is left.
  const auto is_lost = [&](char letter) {
    return letters.find(letter) != std::string::npos && find(letter) == nullptr;
  };
  const bool guessed = letters.empty() || is_lost('x') || is_lost('y');
  if (guessed) {
    const std::vector<Dimension> before = dimensions_;
    give_letters(guess_axes(left));
    for (std::size_t axis = 0; axis < before.size() && !letters.empty(); ++axis) {
      const auto was = image_letters.find(before[axis].letter);
      if (const auto now = image_letters.find(dimensions_[axis].letter); now != std::string_view::npos)
        pixel_size_[now] = was != std::string_view::npos ? labels.pixel_size[was] : std::nullopt;
    }
  }

  std::string taken;
  for (const Dimension& each : dimensions_) {
    if (each.letter != 0 && (each.count > 1 || !is_of_stack(each.letter))) taken += each.letter;
  }
  const bool is_plain =
      std::string_view("nyx").ends_with(taken) || (taken == "nzyx" && find('z')->count == 1);
  if ((guessed || (labels.assumed && !as_given)) && !is_plain && !options.volume && !options.stack)
    notes_.push_back(
        fmt::format("its axes are not labelled, and are taken as {}; --axes overrides that", taken));
}

void ArrayView::apply_sections(const OpenOptions& options) {
  const auto counts_images = [](const Dimension& each) { return is_of_stack(each.letter) && each.count > 1; };
  Dimension* const depth = find('z');
  if (options.stack && depth != nullptr) {
    constexpr std::string_view spare = "nspqruvw";
    const auto* free = std::ranges::find_if(spare, [&](char letter) { return find(letter) == nullptr; });
    depth->letter = free != spare.end() ? *free : 'n';
  }
  if (!options.volume || (depth != nullptr && depth->count > 1)) return;
  if (std::ranges::count_if(dimensions_, counts_images) > 1)
    throw Error("its images lie along several axes, so --volume cannot tell which is z; --axes can");
  const auto sections = std::ranges::find_if(dimensions_, counts_images);
  if (sections == dimensions_.end()) return;
  if (depth != nullptr) depth->letter = sections->letter;
  sections->letter = 'z';
}

void ArrayView::find_strides() {
  std::int64_t stride = 1;
  for (const auto& [letter, length] : {std::pair('x', &shape_.nx), {'y', &shape_.ny}, {'z', &shape_.nz}}) {
    Dimension* const along = find(letter);
    if (along == nullptr) continue;
    along->stride = stride;
    stride *= * length = along->count;
  }
  for (auto each = dimensions_.rbegin(); each != dimensions_.rend(); ++each) {
    if (!is_of_stack(each->letter)) continue;
    each->images = count_;
    each->stride = count_ * stride;
    count_ *= each->count;
  }
}

void ArrayView::note_channels(bool is_sliced) {
  const Dimension* channels = find('c');
  if (channels == nullptr || channels->count == 1) return;
  std::string before;
  for (const Dimension* each = dimensions_.data(); each != channels; ++each) before += ":, ";
  notes_.push_back(fmt::format(
      "its {} channels are all in the stack, {}; {} takes one", channels->count,
      channels->count < count_ && channels->images == 1 ? "in turn" : "one after another",
      is_sliced ? fmt::format("an index in place {} of the slice", channels - dimensions_.data() + 1)
                : fmt::format("the slice [{}0] after its name", before)));
}

std::vector<Axis> ArrayView::axes() const {
  std::vector<Axis> all;
  for (const Dimension& each : dimensions_) {
    if (each.images > 0 && each.count > 1) all.push_back({each.letter, each.count, each.first, each.step});
  }
  return are_named(all) ? all : std::vector<Axis>();
}

boost::container::small_vector<ArrayPart, 1> ArrayView::parts_of(ImageRun images, PixelPointer to) const {
  boost::container::small_vector<ArrayPart, 1> parts;
  for (std::int64_t position = images.first, taken = 0; position < images.end(); position += taken) {
    ArrayPart part{{}, to + (position - images.first) * shape_.size()};
    taken = 0;
    for (const Dimension& each : dimensions_) {
      // Of the stack's axes, the first that can be takes several steps, and those after it are whole.
      std::int64_t skipped = 0;
      std::int64_t count = each.count;
      if (each.images > 0 && taken == 0) {
        skipped = position / each.images % each.count;
        const std::int64_t steps = position % each.images == 0 ? (images.end() - position) / each.images : 0;
        taken = std::min(steps, each.count - skipped) * each.images;
        count = std::max<std::int64_t>(taken / each.images, 1);
      }
      const std::int64_t last = each.step < 0 ? count - 1 : 0;
      part.ranges.push_back({each.first + (skipped + last) * each.step, count, std::abs(each.step),
                             each.step < 0 ? -each.stride : each.stride});
      part.to = part.to + last * each.stride;
    }
    taken = std::max<std::int64_t>(taken, 1);
    parts.push_back(std::move(part));
  }
  return parts;
}

Lengths ArrayView::close_together() const {
  Lengths block(dimensions_.size(), 1);
  for (std::size_t axis = block.size();
       axis-- > 0 && (dimensions_[axis].images > 0 || dimensions_[axis].dropped);)
    block[axis] = whole_axis;
  return block;
}

ImageRun ArrayView::sharing_blocks(std::int64_t position, const Lengths& block, std::int64_t most) const {
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    const Dimension& each = dimensions_[axis];
    const std::int64_t step = std::abs(each.step);
    if (each.images == 0 || each.count == 1 || block[axis] <= step) continue;
    const std::int64_t place = position / each.images % each.count;
    const std::int64_t within = (each.first + place * each.step) % block[axis];
    const std::int64_t behind = each.step > 0 ? within : block[axis] - 1 - within;
    const std::int64_t earlier = std::min(place, behind / step);
    const std::int64_t later = std::min(each.count - 1 - place, (block[axis] - 1 - behind) / step);
    const ImageRun all{(position / each.images - earlier) * each.images, (earlier + 1 + later) * each.images};
    if (most >= each.images) most -= most % each.images;
    const std::int64_t first = position - (position - all.first) % most;
    return {first, std::min(most, all.end() - first)};
  }
  return {position, 1};
}

}  // namespace detail

std::string parse_axes(std::string_view text) {
  std::string letters;
  for (const char given : text) {
    const auto letter = static_cast<char>(given >= 'A' && given <= 'Z' ? given - 'A' + 'a' : given);
    if (letter < 'a' || letter > 'z' || letters.find(letter) != std::string::npos)
      throw InvalidArgument("axes are distinct letters, such as tcyx");
    letters += letter;
  }
  const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
  if (!letters.empty() && (!has('x') || (has('z') && !has('y'))))
    throw InvalidArgument("an image's axes are x, or y and x, or z, y and x, as in tcyx");
  return letters;
}

}  // namespace imgcache
