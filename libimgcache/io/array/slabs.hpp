#pragma once

#include "io/array/array_source.hpp"
#include "io/array/array_view.hpp"

namespace imgcache::detail {

/// What a thread decodes at a time, where several share the work on some images.
std::vector<ArrayPart> tasks_of(const ArrayView& view, const Lengths& block, ImageRun images,
                                PixelPointer to);

/// Reads images that share their blocks with others. Such a run of images is a slab. The threads that each
/// need a part of one share the work on it, and it is kept until all of it has been read.
class Slabs {
 public:
  /// `source` and `view` must outlive it.
  Slabs(const ArraySource& source, const ArrayView& view, Lengths block);
  Slabs(const Slabs&) = delete;
  Slabs& operator=(const Slabs&) = delete;
  ~Slabs();

  /// The one that holds this image.
  ImageRun around(std::int64_t position) const;
  /// `images` lie within one slab.
  void read(ImageRun images, PixelPointer to) const;

 private:
  class Slab;
  class Kept;

  const ArraySource& source_;
  const ArrayView& view_;
  Lengths block_;
  PixelType type_;
  std::int64_t image_bytes_;
};

}  // namespace imgcache::detail
