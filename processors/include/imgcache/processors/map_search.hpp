#pragma once

#include <cstdint>
#include <imgcache/processors/match.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

// InvalidArgument is thrown for a map that is no real volume, for pixels that are not finite, and for options
// that do not fit the images. Both classes are for their context's thread, and an Interruption stops them.

namespace imgcache {

/// Lengths in pixels are as in PickOptions.
struct MapSearchOptions {
  double diameter = 0;                 ///< pixels; 0 measures it from the map
  std::optional<Contrast> contrast{};  ///< default: found from the sample
  /// Degrees, for all three angles. The default is 2.5 between directions and 1.5 in the plane, and grows
  /// with pixels of more than 1.5 angstroms.
  std::optional<double> step{};
  std::optional<double> in_plane_step{};  ///< if it is to differ
  std::string symmetry = "C1";
  double defocus_range = 0;           ///< angstroms to either side of the image's, in steps of 200
  bool exact = false;                 ///< makes every map in full, with no screening
  std::optional<double> threshold{};  ///< default: that of one false positive an image
  std::optional<double> min_distance{};
  bool map = false;  ///< see Matches
};

/// Each pixel's best so far. It is plain data, which may be stored and sent.
struct SearchTally {
  std::vector<float> best{};
  std::vector<std::uint32_t> which{};

  /// Tallies of one search give the same in any order. Either may be empty.
  void merge(const SearchTally& other);
};

/// The search of one image, in parts that devices may share. The parts depend only on the inputs and options.
class ImageSearch {
 public:
  ImageSearch(ImageSearch&&) noexcept;
  ImageSearch& operator=(ImageSearch&&) noexcept;
  ~ImageSearch();

  std::int64_t parts() const;
  /// How many orientations and defoci are searched, and how many maps that takes with screening.
  std::int64_t trials() const;
  std::int64_t maps() const;

  /// Merges one part, which takes a GPU some seconds, into the tally.
  void scan(std::int64_t part, SearchTally& tally);
  /// Scores the peaks of the tally of all parts in full.
  Matches finish(const SearchTally& tally);

 private:
  friend class MapSearch;
  struct State;
  explicit ImageSearch(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// Finds a 3D map in images, at every orientation. It uses the context, which must outlive it.
class MapSearch {
 public:
  /// `sample` is a few of the images, as match_sample() chooses them.
  MapSearch(Context& context, std::span<const Image> sample, const Image& map,
            const MapSearchOptions& options = {});

  /// These are as a Picker's.
  Contrast contrast() const;
  bool contrast_is_assumed() const;
  const std::vector<std::string>& notes() const;

  ImageSearch begin(const Image& image);
  /// All parts, and the end.
  Matches pick(const Image& image);

 private:
  friend class ImageSearch;
  struct Model;
  std::shared_ptr<const Model> model_;
};

/// A MapSearch's result for each image.
std::vector<Matches> match_map(Context& context, const Stack& images, const Image& map,
                               const MapSearchOptions& options = {});

}  // namespace imgcache
