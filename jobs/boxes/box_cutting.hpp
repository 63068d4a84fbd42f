#pragma once

#include <list>
#include <mutex>
#include <span>

#include "boxes/box_places.hpp"
#include "extract/cutter.hpp"

namespace imgcache::jobs {

/// Cuts any of a table's boxes in one cache, which it may outlive. Many threads may call it at once.
class BoxCutting {
 public:
  enum class Reading {
    /// Micrographs go through the cache, unless the boxes are too scattered for that to pay.
    cached,
    /// For a few boxes: only their own pixels are read, where a file allows it.
    sparse,
  };

  BoxCutting(Cache& cache, std::shared_ptr<const BoxPlaces> places, const ExtractOptions& options,
             Reading reading);

  /// A new entry with these boxes.
  detail::Piece cut(std::span<const std::int64_t> boxes) const;

 private:
  struct OpenFile {
    std::size_t number;
    std::shared_ptr<const detail::Reader> reader;
    Stack images;
  };
  using Sites = std::vector<detail::BoxSite>;

  void fill(Context& context, std::span<const std::int64_t> boxes, const detail::Piece& windows) const;
  bool is_worth_caching(const BoxPlaces::Field& field, bool in_a_sweep) const;
  void read_windows(const BoxPlaces::Field& field, const Sites& sites, float* windows) const;
  detail::Piece piece_of(const BoxPlaces::Field& field) const;
  void prefetch(const BoxPlaces::Field& field) const;
  OpenFile open(std::size_t file) const;
  Context take_context() const;

  std::shared_ptr<const BoxPlaces> places_;
  detail::Cutter cutter_;
  Reading reading_;
  std::shared_ptr<detail::Store> store_;
  std::int64_t all_bytes_ = 0;  ///< of the micrographs, as floats

  mutable std::mutex mutex_;
  mutable std::list<OpenFile> open_;       ///< the latest first
  mutable std::vector<Context> contexts_;  ///< that no thread is using
  mutable Context hollow_;                 ///< moved from, and so the model of one that needs no Cache
};

}  // namespace imgcache::jobs
