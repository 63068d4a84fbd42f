#include "cache/coherence.hpp"

#include <deque>

#include "cache/cache_fixture.hpp"
#include "cache/store.hpp"
#include "evidence/extensions.hpp"
#include "evidence/lane.hpp"
#include "image/image_state.hpp"

namespace imgcache::test {
namespace {

using detail::Move;
using detail::Places;
using detail::Transition;

constexpr Place all_places[] = {Place::cpu, Place::gpu, Place::texture, Place::stored};

/// The copies that the hardware is asked for.
constexpr Move routes[] = {{Place::stored, Place::cpu},  {Place::stored, Place::gpu},
                           {Place::cpu, Place::gpu},     {Place::gpu, Place::cpu},
                           {Place::cpu, Place::texture}, {Place::gpu, Place::texture},
                           {Place::texture, Place::gpu}};

struct Use {
  Place place;
  Access access;
};

constexpr Use all_uses[] = {{Place::cpu, Access::read},      {Place::cpu, Access::modify},
                            {Place::cpu, Access::overwrite}, {Place::gpu, Access::read},
                            {Place::gpu, Access::modify},    {Place::gpu, Access::overwrite},
                            {Place::texture, Access::read}};

bool valid(Places state) { return state.without(Place::texture) != Places(); }

std::string name_of(Places state) {
  constexpr const char* names[] = {"cpu ", "gpu ", "texture ", "stored "};
  std::string name;
  for (const Place place : all_places) name += state.has(place) ? names[static_cast<int>(place)] : "";
  return name;
}

std::vector<Places> valid_states() {
  std::vector<Places> states(1);
  for (const Place place : all_places) {
    for (std::size_t i = 0, known = states.size(); i < known; ++i) states.push_back(states[i].with(place));
  }
  std::erase_if(states, std::not_fn(valid));
  return states;
}

void for_every_case(const std::function<void(Places, Use, const Transition&)>& check) {
  ASSERT_EQ(valid_states().size(), 14);
  for (const Places state : valid_states()) {
    for (const Use& use : all_uses) {
      SCOPED_TRACE(name_of(state) + "under use " + std::to_string(&use - all_uses));
      check(state, use, transition(state, use.place, use.access));
    }
  }
}

int fewest_copies(Places state, Place place) {
  int copies = 0;
  for (; !state.has(place); ++copies) {
    const Places before = state;
    for (const Move route : routes) state = before.has(route.from) ? state.with(route.to) : state;
  }
  return copies;
}

TEST(Coherence, NeverLosesThePixelsOrLeavesTheTextureAlone) {
  for_every_case([](Places /*state*/, Use use, const Transition& result) {
    EXPECT_TRUE(result.after.has(use.place));
    EXPECT_TRUE(valid(result.after));
  });
}

TEST(Coherence, CopiesFromCurrentPlacesAndCallsCurrentExactlyWhatIs) {
  for_every_case([](Places state, Use use, const Transition& result) {
    for (const Move move : result) {
      EXPECT_TRUE(state.has(move.from) && !state.has(move.to));
      EXPECT_NE(std::ranges::find(routes, move), std::end(routes));
      state = state.with(move.to);
    }
    EXPECT_TRUE(state.has(use.place) || use.access == Access::overwrite);
    EXPECT_EQ(name_of(result.after), name_of(use.access == Access::read ? state : Places(use.place)));
  });
}

TEST(Coherence, MakesTheFewestAndNearestCopies) {
  for_every_case([](Places state, Use use, const Transition& result) {
    EXPECT_EQ(result.count, use.access == Access::overwrite ? 0 : fewest_copies(state, use.place));
    for (const Move move : result) {
      const bool uploads = Places(move.to).on_device() && !Places(move.from).on_device();
      EXPECT_FALSE(uploads && state.on_device());
      EXPECT_FALSE(move.from == Place::stored && (state.has(Place::cpu) || state.has(Place::gpu)));
    }
  });
}

TEST(Coherence, DirtyMeansThatEvictionWouldLoseThePixels) {
  for (const Places state : valid_states()) {
    EXPECT_EQ(state.dirty(), !valid(state.off_device())) << name_of(state);
    EXPECT_TRUE(!state.dirty() || state.has(Place::gpu)) << name_of(state);  // which is what a spill reads
  }
}

/// One image in a cache of its own. Its actions are the uses, then leaving the device, then leaving the host.
class Walker {
 public:
  static constexpr std::size_t actions = std::size(all_uses) + 2;

  explicit Walker(const Device& device)
      : cache_({.device = device, .gpu_memory = 1_MiB, .host_memory = 1_MiB, .threads = 1}), lane_(cache_) {}

  void restart(bool from_file) {
    pixels_ = from_file ? ramp(0) : Pixels(tile.size());
    image_ = from_file ? open_ramp_file(cache_, tile, 1, reads_)[0] : Image(cache_, tile);
  }

  Places state() const {
    const auto entry = detail::Internals::state(*image_)->piece().entry;
    return entry->store->observe([&] { return entry->current; });
  }

  void act(std::size_t action) {
    const Places before = state();
    if (action < std::size(all_uses)) return use(all_uses[action], before);
    if (action == std::size(all_uses)) {
      image_->evict();
      EXPECT_EQ(name_of(state()), name_of(before.dirty() ? Places(Place::cpu) : before.off_device()));
      return;
    }
    cache_.set_host_memory(1);
    cache_.set_host_memory(1_MiB);
    EXPECT_TRUE(valid(state()) && !state().has(Place::cpu)) << name_of(state());
  }

  /// Reads each copy that is said to be current.
  void check_pixels() {
    for (const Place place : {Place::texture, Place::gpu, Place::cpu}) {
      if (state().has(place)) lane_.expect(lane_.acquire(*image_, place, Access::read), pixels_);
    }
    lane_.settle();
    expect_pixels(image_->to_vector(), pixels_);
  }

 private:
  void use(Use use, Places before) {
    const Transition rule = transition(before, use.place, use.access);
    const auto traffic = [&] {
      return cache_.counters().bytes_uploaded + cache_.counters().bytes_downloaded;
    };
    const std::int64_t earlier = traffic();
    const std::uint64_t id = image_->id();
    AnyGuard guard = lane_.acquire(*image_, use.place, use.access);
    if (use.access != Access::overwrite) lane_.expect(guard, pixels_);
    if (use.access != Access::read) lane_.write(guard, pixels_ = ramp(pixels_[0] + 1));
    guard.release();
    EXPECT_EQ(name_of(state()), name_of(rule.after));
    const bool detached = image_->id() != id;  // from the file, which takes a copy of its own
    EXPECT_TRUE(detached || traffic() - earlier <= rule.count * tile_bytes);
  }

  Tripwire reads_;
  Cache cache_;
  Lane lane_;
  std::optional<Image> image_;
  Pixels pixels_;
};

class CoherenceTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(CoherenceTest);

TEST_P(CoherenceTest, TheCacheFollowsTheRulesFromEveryState) {
  Walker walker(device());
  for (const bool from_file : {false, true}) {
    std::set<std::string> seen{name_of(Places(Place::stored))};
    for (std::deque<std::vector<std::size_t>> paths(1); !paths.empty(); paths.pop_front()) {
      for (std::size_t action = 0; action < Walker::actions; ++action) {
        std::vector<std::size_t> path = paths.front();
        path.push_back(action);
        SCOPED_TRACE("actions " + testing::PrintToString(path) + (from_file ? " on a file" : " on zeros"));
        walker.restart(from_file);
        for (const std::size_t each : path) walker.act(each);
        if (seen.insert(name_of(walker.state())).second) paths.push_back(path);
        walker.check_pixels();
      }
    }
    EXPECT_EQ(seen.size(), valid_states().size()) << testing::PrintToString(seen);
  }
}

}  // namespace
}  // namespace imgcache::test
