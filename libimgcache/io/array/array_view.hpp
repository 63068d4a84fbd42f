#pragma once

#include <imgcache/io/file_info.hpp>
#include <string_view>

#include "io/array/labels.hpp"
#include "io/array/slice.hpp"

namespace imgcache::detail {

/// Positions in a stack.
struct ImageRun {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
};

/// Which pixels of an array make which image, once a slice has chosen some and the axes have their letters.
class ArrayView {
 public:
  /// Throws Error if the slice or the options' axes do not fit.
  ArrayView(const Lengths& lengths, const ArrayLabels& labels, std::string_view slice,
            const OpenOptions& options);

  Shape shape() const { return shape_; }
  std::int64_t count() const { return count_; }
  /// See FileInfo.
  std::vector<Axis> axes() const;
  const std::vector<std::string>& notes() const { return notes_; }
  /// In angstroms, along x, y and z.
  const std::array<std::optional<double>, 3>& pixel_size() const { return pixel_size_; }
  /// Whether the images lie in the array whole, in their order and with nothing between them.
  bool is_all_in_order() const { return all_in_order_; }
  /// Whether they would, if the array's last axis but one were reversed.
  bool reverses_only_rows() const { return reverses_only_rows_; }

  /// What to read, so that these images lie one after another at `to`.
  boost::container::small_vector<ArrayPart, 1> parts_of(ImageRun images, PixelPointer to) const;

  /// For an array without blocks: the pixels that are too close to be read apart.
  Lengths close_together() const;
  /// The images that share blocks with the one at `position`, but no more than `most`.
  ImageRun sharing_blocks(std::int64_t position, const Lengths& block, std::int64_t most) const;

 private:
  struct Dimension : SliceRange {
    char letter = 0;          ///< 0 if it is dropped
    std::int64_t stride = 0;  ///< among the images' pixels
    std::int64_t images = 0;  ///< in one step of it; 0 unless it is the stack's
  };

  void name_axes(const Lengths& lengths, const ArrayLabels& labels, const OpenOptions& options);
  void give_letters(std::string_view letters);
  void apply_sections(const OpenOptions& options);
  void find_strides();
  void note_channels(bool is_sliced);
  Dimension* find(char letter);

  std::vector<Dimension> dimensions_;  ///< the array's own
  Shape shape_;
  std::int64_t count_ = 1;
  std::array<std::optional<double>, 3> pixel_size_;
  std::vector<std::string> notes_;
  bool all_in_order_ = false;
  bool reverses_only_rows_ = false;
};

}  // namespace imgcache::detail
