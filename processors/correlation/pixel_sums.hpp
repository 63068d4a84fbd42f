#pragma once

#include "core/portable.hpp"

namespace imgcache::detail {

/// Of the differences from one pixel, so that a large mean costs no digits.
struct PixelSums {
  double sum = 0;
  double squares = 0;

  IMGCACHE_PORTABLE PixelSums operator+(const PixelSums& other) const {
    return {sum + other.sum, squares + other.squares};
  }
};

}  // namespace imgcache::detail
