#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "interop/graphics_api.hpp"

namespace imgcache::test {

/// A hostile graphics API and its bridge to the device. A registration clings to the storage that it was made
/// for; a mapping is a private copy, which lands on unmapping unless it is read-only; write-discard maps NaN;
/// a registered object is refused new storage, as by NVIDIA's driver; and misuse fails the test.
class FakeGraphics {
 public:
  explicit FakeGraphics(Context& context) : context_(context) {}
  FakeGraphics(const FakeGraphics&) = delete;
  FakeGraphics& operator=(const FakeGraphics&) = delete;

  GraphicsCache make_cache(const GraphicsCacheOptions& options = {});
  /// Shares blank storage for names that it does not know, so that it can serve a real API's objects.
  std::unique_ptr<detail::GraphicsBridge> make_bridge();

  /// A new object, in place of any other of that name.
  void create(GraphicsResource resource, GraphicsLayout layout, float value, bool immutable = false);
  /// New storage for the same object. Does nothing to one that is registered or immutable.
  void respecify(GraphicsResource resource, GraphicsLayout layout, float value);
  void destroy(GraphicsResource resource) { objects_.erase(resource); }
  void draw(GraphicsResource resource, float value);
  std::vector<float> contents(GraphicsResource resource);

  bool current = true;
  std::set<GraphicsResource> mapped_by_user;
  /// Makes the nth call to the bridge or a stand-in from now fail, once. 0: none.
  int calls_until_failure = 0;
  int registered = 0;
  int mapped = 0;
  int tags = 0;
  int stand_ins = 0;
  int loads = 0;
  int stores = 0;
  MapAccess last_access = MapAccess::read_write;

 private:
  class Objects;
  class Tag;
  class Double;
  class Bridge;
  class Shared;

  using Pixels = std::shared_ptr<std::vector<float>>;
  struct Object {
    int serial = 0;
    detail::GraphicsStorage storage;
    Pixels pixels;
  };

  void call();

  Context& context_;
  std::map<GraphicsResource, Object> objects_;
  std::multiset<Pixels> registered_storage_;
  int serials_ = 0;
};

}  // namespace imgcache::test
