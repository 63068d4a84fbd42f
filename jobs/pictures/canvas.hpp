#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace imgcache::jobs {

/// An entry of the palette: the greys from black to white, and then a few colours.
enum class Ink : std::uint8_t { black = 0, white = 251, not_finite, paper, label, count };

/// A picture, whose first row is at the top.
class Canvas {
 public:
  Canvas(int width, int height, Ink ink)
      : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height, ink) {}

  int width() const { return width_; }
  int height() const { return height_; }

  /// These three leave out what lies beyond the edges.
  void fill(int left, int top, int width, int height, Ink ink);
  void ring(double x, double y, double radius, Ink ink);
  void paste(int left, int top, const Canvas& other);

  /// The bytes of a PNG file.
  std::string png() const;

 private:
  int width_;
  int height_;
  std::vector<Ink> pixels_;
};

}  // namespace imgcache::jobs
