#pragma once

#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "io/hdf5/links.hpp"
#include "io/hdf5/pixels.hpp"

namespace imgcache::detail {

/// A virtual dataset, read from its sources without HDF5's help. HDF5 gives fill values for a source that it
/// cannot open, keeps all others open, and recurses without end in a cycle.
class VirtualDataset {
 public:
  /// Checks every source. Needs the lock. `links` must outlive this.
  VirtualDataset(const Hdf5Object& dataset, Hdf5Links& links);
  VirtualDataset(const VirtualDataset&) = delete;
  VirtualDataset& operator=(const VirtualDataset&) = delete;
  ~VirtualDataset();

  /// The share of the pixels that have a source.
  double mapped_share() const;

  /// Whether all sources are kept in this type.
  bool has_only(PixelType type) const;
  /// That of the first source, along the last axes.
  Lengths block() const;

  /// Call it without the lock.
  void read(const ArrayPart& part);

 private:
  struct Node;
  struct OpenSource;
  struct Transfer;

  Node& add_node(const Hdf5Object& dataset, int depth);
  void add_mappings(Node& node, const Hdf5Object& dataset, int depth);
  Node& add_source(const Hdf5Object& dataset, const std::string& file, const std::string& name, int depth);
  std::shared_ptr<const OpenSource> open(Node& node);
  void keep_open(Node& node, const Hdf5Object& dataset);
  void plan(Node& node, Hdf5Id wanted, Hdf5Id place, float* pixels, std::vector<Transfer>& transfers);
  void read_floats(const ArrayPart& part, std::span<float> pixels);

  Hdf5Links& links_;
  std::map<ObjectIdentity, std::unique_ptr<Node>> nodes_;
  std::list<Node*> open_;  ///< the latest opened first; guarded by HDF5's lock
  Node* root_ = nullptr;
};

}  // namespace imgcache::detail
