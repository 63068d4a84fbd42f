#pragma once

#include <array>
#include <imgcache/image/stack.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/format.hpp"

namespace imgcache::detail {

class StackSource;
class Store;

/// The columns by which a table about boxes says where they are, in the order in which they are written.
/// Those of RELION's optics and CTFs may follow.
constexpr auto box_columns =
    std::to_array<std::string_view>({"micrograph", "x", "y", "origin_x", "origin_y"});
/// RELION has no labels for these.
constexpr const char* contrast_label = "imgcacheContrast";
constexpr const char* tiff_rows_label = "imgcacheTiffRows";

/// What is said of a table of picks that is opened without a box.
constexpr const char* needs_a_box =
    "is a table of picks; give --box N to cut its images from the micrographs";

/// A Reader that is also this has images that are cut from micrographs. The cutting is a higher layer's.
class CutImages {
 public:
  virtual ~CutImages() = default;

  /// Of all images or, with `positions`, of those.
  virtual std::shared_ptr<const StackSource> source(
      Cache& cache, std::optional<std::vector<std::int64_t>> positions) const = 0;
  /// Of the boxes' places and size. Their pixels would not do, as devices round differently.
  virtual std::int64_t checksum() const = 0;

  /// `box_columns` and those that follow.
  virtual std::vector<std::string> columns() const = 0;
  /// Their cells. The micrograph's name holds in the working folder, and the origin is that of `pose`.
  virtual std::vector<std::string> cells(std::int64_t position, const std::optional<Pose>& pose) const = 0;
};

inline const CutImages* as_cut(const Reader* reader) { return dynamic_cast<const CutImages*>(reader); }

/// The images of one file, for a cache that may have ended.
Stack stack_in(const std::shared_ptr<Store>& store, const std::string& path,
               std::shared_ptr<const Reader> reader);

}  // namespace imgcache::detail
