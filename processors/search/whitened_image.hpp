#pragma once

#include <imgcache/processors/match.hpp>

#include "pick/field.hpp"
#include "search/search_model.hpp"
#include "search/transfer.hpp"

namespace imgcache::detail {

/// An image with bright molecules, in which noise gives a template of norm 1 scores of variance 1,
/// everywhere.
struct WhitenedImage {
  /// `voxel` is the side of the map's.
  WhitenedImage(Context& context, const Image& image, Contrast contrast, const DefocusedCtf& its_ctf,
                const SearchModel& model, double its_voxel);

  Placement live;  ///< the image without its blank borders, from whose corner places count
  Shape field;     ///< with its padding
  PixelGrid fine;  ///< its own pixels, or the map's if those are larger
  DefocusedCtf ctf;
  double voxel;
  RadialCurve whitening;  ///< which templates need too
  /// A whitened template's power at each frequency. It sums to 1.
  RadialCurve shares;
  Image pixels;
  Image spectrum;

 private:
  WhitenedImage(Context& context, const Field& levelled, Contrast contrast, const DefocusedCtf& its_ctf,
                const SearchModel& model, double its_voxel);
};

}  // namespace imgcache::detail
