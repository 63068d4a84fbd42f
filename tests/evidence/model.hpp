#pragma once

#include <algorithm>
#include <imgcache/image/copy.hpp>
#include <list>
#include <optional>
#include <string>

#include "evidence/dice.hpp"
#include "evidence/extensions.hpp"
#include "evidence/lane.hpp"

// Two caches beside a reference model, in which an image is just a run of floats.

namespace imgcache::test {

/// The floats that an image or a range should hold. A view shares its stack's.
class Reference {
 public:
  explicit Reference(Pixels pixels)
      : storage_(std::make_shared<Pixels>(std::move(pixels))), pixels_(*storage_) {}

  std::span<float> pixels() const { return pixels_; }
  Pixels snapshot() const { return {pixels_.begin(), pixels_.end()}; }
  void assign(std::span<const float> pixels) const { std::ranges::copy(pixels, pixels_.begin()); }
  Reference part(std::int64_t offset, std::int64_t size) const;
  bool overlaps(const Reference& other) const;

 private:
  std::shared_ptr<Pixels> storage_;
  std::span<float> pixels_;
};

/// An image, a stack or a range of one, with its twin in the model.
struct Subject {
  Target target;
  Reference reference;
  std::uint64_t followed_chunk = 0;  ///< the id() of a view that has not been written
  float* users_memory = nullptr;     ///< what the image is a view of
  Place users_place = Place::cpu;

  Image& image() { return std::get<Image>(target); }
  Stack& stack() { return std::get<Stack>(target); }
  /// To be called once a write has been granted.
  void detach();
};

/// A guard that is kept across other operations.
struct Held {
  AnyGuard guard;
  Lane* lane;
  Access access;
  Reference reference;
};

struct Setting {
  Shape shape;  ///< of stacks and most images; the other images are a column wider
  std::string policy;
  bool prefetches = false;  ///< in the background, so that the run depends on more than its seed
};

/// One cache with its streams, images and guards.
class Rig {
 public:
  Rig(Device its_device, const Setting& setting, Tripwires& wires);
  /// Checks that nothing is left behind.
  ~Rig();

  /// Whether the limits are so tight, or so much is locked, that the cache may refuse an operation.
  bool strained() const;
  /// Fails the test if a guard should have kept out an access that was granted.
  void expect_free(const Reference& reference, Access access) const;
  void check_budgets();
  void check_ledger() const;
  void check_pixels();
  /// As if another program had taken the rest of a simulated device.
  void set_capacity(std::optional<std::int64_t> bytes);
  /// Device memory that the user allocated on a lane, filled, and counted in users_bytes.
  std::shared_ptr<float> allocate(Lane& lane, std::span<const float> pixels, bool for_adoption);

  const Device device;
  const std::int64_t unit;  ///< the bytes of the largest image
  std::shared_ptr<ErraticPolicy> erratic_policy;
  std::atomic<std::int64_t> users_bytes = 0;  ///< on the device, but not the cache's
  std::atomic<std::int64_t> users_blocks = 0;
  std::optional<Cache> cache;
  std::vector<std::unique_ptr<Lane>> lanes;
  std::vector<Subject> images;
  std::vector<Subject> stacks;
  std::list<Held> held;

 private:
  struct Limits {
    std::int64_t bytes = 0, slots = 0, host_bytes = 0;
  };

  bool prefetches_;
  bool squeezed_ = false;
  Counters last_;
  Limits last_limits_;
};

class Model;

struct Operation {
  const char* name;
  int weight;
  void (*run)(Model& model, Rig& rig);
};

std::span<const Operation> access_operations();
std::span<const Operation> setup_operations();

class Model {
 public:
  /// Simulated rigs get a device each; others share the one that `device` names.
  Model(const std::string& device, Setting chosen, std::uint64_t seed);

  const Operation& draw_operation();
  /// Runs an operation and checks the accounts. False if the cache refused, with good reason. Other errors
  /// pass through, and leave the model as it was.
  bool run(const Operation& operation, Rig& rig);
  /// Ends the guards, and compares every image.
  void check_everything();

  Rig& other(const Rig& rig) { return *rigs[&rig == rigs[0].get() ? 1 : 0]; }
  Pixels new_pixels(std::int64_t floats);
  /// Writes through a writer's guard or compares through a reader's, and ends it.
  void finish(Held held);

  const Setting setting;
  Dice dice;
  Tripwires wires;
  std::array<std::unique_ptr<Rig>, 2> rigs;
  std::vector<Event> events;
};

}  // namespace imgcache::test
