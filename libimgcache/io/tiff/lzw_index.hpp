#pragma once

#include <vector>

#include "io/tiff/page.hpp"

namespace imgcache::detail {

/// Where the strips of a file's pages lie, as long as all pages are alike and a device can decode them.
class LzwIndex {
 public:
  /// For each page in turn.
  void add(const TiffInput& input, const TiffPage& page);

  /// Whether it has all pages. Only then may the rest be called.
  bool is_complete() const { return !given_up_; }
  StoredRows rows() const { return rows_; }
  /// Adds a page's strips.
  void gather(std::int64_t page, LzwPages& pages) const;

 private:
  StoredRows rows_;
  std::vector<TiffStrip> strips_;
  bool given_up_ = false;
};

}  // namespace imgcache::detail
