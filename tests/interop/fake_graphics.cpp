#include "interop/fake_graphics.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <imgcache/core/error.hpp>

#include "core/internals.hpp"
#include "device/queue.hpp"

namespace imgcache::test {
namespace {

auto make_pixels(const GraphicsLayout& layout, float value) {
  return std::make_shared<std::vector<float>>((layout.bytes() + 3) / 4, value);
}

}  // namespace

class FakeGraphics::Tag : public detail::ObjectTag {
 public:
  Tag(FakeGraphics& api, GraphicsResource resource)
      : api_(api), resource_(resource), serial_(api.objects_.at(resource).serial) {
    ++api_.tags;
  }
  ~Tag() override { --api_.tags; }

  bool present() const override {
    const auto found = api_.objects_.find(resource_);
    return found != api_.objects_.end() && found->second.serial == serial_;
  }

 private:
  FakeGraphics& api_;
  GraphicsResource resource_;
  int serial_;
};

class FakeGraphics::Double : public detail::StandIn {
 public:
  Double(FakeGraphics& api, GraphicsResource original, const GraphicsLayout& layout)
      : api_(api), original_(original), tag_(api, original), own_{original.kind, first_name + api.serials_} {
    api_.create(own_, layout, NAN, true);
    ++api_.stand_ins;
  }
  ~Double() override {
    api_.destroy(own_);
    --api_.stand_ins;
  }

  GraphicsResource resource() const override { return own_; }
  detail::GraphicsStorage storage() const override { return api_.objects_.at(own_).storage; }
  void load() override { copy(own_, original_, api_.loads); }
  void store() override { copy(original_, own_, api_.stores); }

 private:
  static constexpr std::uint64_t first_name = std::uint64_t{1} << 32;

  void copy(GraphicsResource to, GraphicsResource from, int& count) {
    api_.call();
    ASSERT_TRUE(tag_.present()) << "the original is gone";
    ASSERT_EQ(api_.objects_.at(original_).storage.layout, storage().layout);
    ASSERT_FALSE(api_.mapped_by_user.contains(original_));
    *api_.objects_.at(to).pixels = api_.contents(from);
    ++count;
  }

  FakeGraphics& api_;
  GraphicsResource original_;
  Tag tag_;
  GraphicsResource own_;
};

class FakeGraphics::Objects : public detail::GraphicsObjects {
 public:
  explicit Objects(FakeGraphics& api) : api_(api) {}

  bool reachable() const override { return api_.current; }

  detail::GraphicsStorage describe(GraphicsResource resource) const override {
    EXPECT_TRUE(api_.current);
    if (!api_.objects_.contains(resource)) throw InvalidArgument("fake: no such object");
    return api_.objects_.at(resource).storage;
  }

  std::unique_ptr<detail::ObjectTag> tag(GraphicsResource resource) override {
    return std::make_unique<Tag>(api_, resource);
  }

  std::unique_ptr<detail::StandIn> stand_in(GraphicsResource original,
                                            const detail::GraphicsStorage& storage) override {
    api_.call();
    return std::make_unique<Double>(api_, original, storage.layout);
  }

  void require_available(GraphicsResource resource) const override {
    if (api_.mapped_by_user.contains(resource)) throw Busy("fake: mapped by the user");
  }

 private:
  FakeGraphics& api_;
};

class FakeGraphics::Shared : public detail::Registration {
 public:
  Shared(FakeGraphics& api, Pixels pixels, MapAccess access)
      : api_(api),
        queue_(detail::Internals::queue(api.context_.stream())),
        pixels_(std::move(pixels)),
        access_(access) {
    ++api_.registered;
    api_.registered_storage_.insert(pixels_);
    api_.last_access = access;
  }

  void map() override {
    api_.call();
    ASSERT_EQ(memory_, nullptr) << "mapped twice";
    queue_->synchronize();
    if (access_ == MapAccess::write_discard) std::fill(pixels_->begin(), pixels_->end(), NAN);
    memory_ = queue_->allocate(bytes());
    queue_->copy(memory_, pixels_->data(), bytes());
    queue_->synchronize();
    ++api_.mapped;
  }

  void unmap() override {
    api_.call();
    ASSERT_NE(memory_, nullptr) << "not mapped";
    if (access_ != MapAccess::read_only) queue_->copy(pixels_->data(), memory_, bytes());
    queue_->free(std::exchange(memory_, nullptr));
    ++*unmaps_in_flight_;
    queue_->enqueue([count = unmaps_in_flight_, keep_alive = pixels_] { --*count; });
    --api_.mapped;
  }

  void unregister() noexcept override {
    EXPECT_TRUE(api_.current);
    EXPECT_EQ(memory_, nullptr) << "unregistered while mapped";
    EXPECT_EQ(*unmaps_in_flight_, 0) << "unregistered with work in flight";
    --api_.registered;
    api_.registered_storage_.extract(pixels_);
  }

  void read(void* to) override { copy(to, memory_); }
  void write(const void* from) override { copy(memory_, from); }
  void* pointer() const override { return memory_; }

 private:
  std::int64_t bytes() const { return std::ssize(*pixels_) * 4; }

  void copy(void* to, const void* from) {
    api_.call();
    ASSERT_NE(memory_, nullptr) << "not mapped";
    queue_->copy(to, from, bytes());
  }

  FakeGraphics& api_;
  std::shared_ptr<detail::Queue> queue_;
  Pixels pixels_;
  MapAccess access_;
  void* memory_ = nullptr;
  std::shared_ptr<int> unmaps_in_flight_ = std::make_shared<int>(0);
};

class FakeGraphics::Bridge : public detail::GraphicsBridge {
 public:
  explicit Bridge(FakeGraphics& api) : api_(api) {}

  std::unique_ptr<detail::Registration> share(GraphicsResource resource,
                                              const detail::GraphicsStorage& storage,
                                              MapAccess access) override {
    api_.call();
    const bool known = api_.objects_.contains(resource);
    return std::make_unique<Shared>(
        api_, known ? api_.objects_.at(resource).pixels : make_pixels(storage.layout, 0), access);
  }

 private:
  FakeGraphics& api_;
};

GraphicsCache FakeGraphics::make_cache(const GraphicsCacheOptions& options) {
  return detail::make_graphics_cache(context_, std::make_unique<Objects>(*this), make_bridge(), options);
}

std::unique_ptr<detail::GraphicsBridge> FakeGraphics::make_bridge() {
  return std::make_unique<Bridge>(*this);
}

void FakeGraphics::create(GraphicsResource resource, GraphicsLayout layout, float value, bool immutable) {
  objects_[resource] = {++serials_, {.layout = layout, .immutable = immutable}, make_pixels(layout, value)};
}

void FakeGraphics::respecify(GraphicsResource resource, GraphicsLayout layout, float value) {
  Object& object = objects_.at(resource);
  if (object.storage.immutable || registered_storage_.contains(object.pixels)) return;
  object = {object.serial, {.layout = layout}, make_pixels(layout, value)};
}

void FakeGraphics::draw(GraphicsResource resource, float value) {
  context_.synchronize();
  std::vector<float>& pixels = *objects_.at(resource).pixels;
  std::fill(pixels.begin(), pixels.end(), value);
}

std::vector<float> FakeGraphics::contents(GraphicsResource resource) {
  context_.synchronize();
  return *objects_.at(resource).pixels;
}

void FakeGraphics::call() {
  EXPECT_TRUE(current) << "a call without the graphics context";
  if (calls_until_failure > 0 && --calls_until_failure == 0) throw DeviceError("fake: failed on request");
}

}  // namespace imgcache::test
