#include "pictures/canvas.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <imgcache/core/error.hpp>
#include <numbers>

namespace imgcache::jobs {
namespace {

using Palette = std::array<std::array<std::uint8_t, 3>, 256>;

Palette make_palette() {
  constexpr int white = static_cast<int>(Ink::white);
  Palette palette{};
  for (int grey = 0; grey <= white; ++grey) palette[grey].fill((grey * 255 + white / 2) / white);
  palette[static_cast<int>(Ink::not_finite)] = {200, 40, 70};
  palette[static_cast<int>(Ink::paper)] = {22, 27, 34};
  palette[static_cast<int>(Ink::label)] = {200, 209, 219};
  palette[static_cast<int>(Ink::count)] = {110, 190, 255};
  return palette;
}

}  // namespace

void Canvas::fill(int left, int top, int width, int height, Ink ink) {
  for (int y = std::max(top, 0); y < std::min(top + height, height_); ++y) {
    for (int x = std::max(left, 0); x < std::min(left + width, width_); ++x) pixels_[y * width_ + x] = ink;
  }
}

void Canvas::ring(double x, double y, double radius, Ink ink) {
  const int dots = static_cast<int>(8 * radius) + 1;
  for (int dot = 0; dot < dots; ++dot) {
    const double angle = 2 * std::numbers::pi * dot / dots;
    fill(static_cast<int>(std::floor(x + radius * std::cos(angle))),
         static_cast<int>(std::floor(y + radius * std::sin(angle))), 1, 1, ink);
  }
}

void Canvas::paste(int left, int top, const Canvas& other) {
  for (int y = 0; y < other.height_; ++y) {
    for (int x = 0; x < other.width_; ++x) fill(left + x, top + y, 1, 1, other.pixels_[y * other.width_ + x]);
  }
}

std::string Canvas::png() const {
  static const Palette palette = make_palette();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width_;
  image.height = height_;
  image.format = PNG_FORMAT_RGB_COLORMAP;
  image.colormap_entries = palette.size();
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, palette.data()) == 0)
    throw Error(std::string("cannot make a PNG: ") + image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace imgcache::jobs
