#pragma once

#include <functional>
#include <imgcache/processors/extract.hpp>
#include <span>

#include "image/piece.hpp"

namespace imgcache::detail {

/// Where one box is cut, and where it goes.
struct BoxSite {
  int x = 0;  ///< of its centre pixel
  int y = 0;
  int image = 0;  ///< among those that it is cut from
  int place = 0;  ///< among the windows
};

/// The centre pixel for a coordinate. RELION drops the fraction.
int centre_pixel(double coordinate);

/// Whether any of the box lies within the image.
bool touches_image(Shape image, std::int64_t box, double x, double y);

/// Copies windows out of `images`, whose edge pixels are repeated beyond them.
void cut_windows(Context& context, const Piece& images, std::span<const BoxSite> sites, const Piece& windows);

/// Makes windows into finished boxes: binned, with a flat background of unit variance, and bright.
class Cutter {
 public:
  /// Throws InvalidArgument for options that do not fit each other.
  explicit Cutter(const ExtractOptions& options);

  Shape window_shape() const { return {options_.box, options_.box}; }
  Shape shape() const { return {size_, size_}; }

  /// A new entry of `count` boxes. `fill(first, windows)` gives it the windows of some of them at a time.
  Piece make(Context& context, std::int64_t count,
             const std::function<void(std::int64_t, const Piece&)>& fill) const;

 private:
  void finish(Context& context, const Piece& windows, const Piece& boxes) const;

  ExtractOptions options_;
  std::int64_t size_;
  int radius_ = 0;  ///< beyond which the background is, in binned pixels
};

}  // namespace imgcache::detail
