// Streams, events, and more than one cache.

#include "cache/ramps.hpp"

namespace imgcache::test {
namespace {

using testing::Each;

class StreamTest : public CacheFixture {};
IMGCACHE_TEST_ON_EACH_DEVICE(StreamTest);

TEST_P(StreamTest, StreamsOfEachKindShareImages) {
  const Stream lender(device());
  Image sum = Image::on_gpu(context(), {512, 512});
  for (const Stream& stream : {lender, Stream(device(), Priority::high), Stream::wrap(device(), lender)}) {
    Context worker(cache(), stream);
    EXPECT_EQ(worker.stream().native(), stream.native());
    EXPECT_EQ(stream.native() != nullptr, device().kind() == DeviceKind::cuda);
    add(worker, sum, 1);
    scale(context(), sum, 2);
  }
  EXPECT_THAT(sum.to_vector(), Each(14));
}

TEST_P(StreamTest, EventsAreWaitedForQueriedAndTimed) {
  const Event start = context().stream().record();
  Image image = Image::on_gpu(context(), page);
  add(context(), image, 1);
  const Event end = context().stream().record();
  end.synchronize();
  EXPECT_TRUE(start.done());
  EXPECT_TRUE(end.done());
  EXPECT_GE(end.seconds_since(start), 0);
  EXPECT_EQ(end.seconds_since(end), 0);
  EXPECT_EQ(end.native() != nullptr, device().kind() == DeviceKind::cuda);
}

TEST_P(StreamTest, AWaitOrdersWorkAlsoAcrossDevices) {
  for (const Device& other : {device(), Device::simulated()}) {
    const Stream earlier(other);
    int value = 0;
    detail::Internals::queue(earlier)->enqueue([&] { value = 1; });
    context().stream().wait(earlier.record());
    queue_of(context()).enqueue([&] { value *= 10; });
    context().synchronize();
    EXPECT_EQ(value, 10);
  }
}

TEST_P(StreamTest, RefusesWhatIsOfAnotherDevice) {
  const Stream foreign(Device::simulated());
  EXPECT_THROW(Context(cache(), foreign), InvalidArgument);
  EXPECT_THROW(context().stream().record().seconds_since(foreign.record()), InvalidArgument);
}

TEST(Streams, OnlyCudaHasNativeOnes) {
  int anything = 0;
  EXPECT_THROW(Stream::wrap(Device::cpu(), reinterpret_cast<CUstream_st*>(&anything)), InvalidArgument);
}

TEST(Events, AQueryNeverWaitsAndAnEventOutlivesItsStream) {
  std::optional<Stream> stream(Device::simulated());
  detail::Internals::queue(*stream)->enqueue([] {});
  const Event event = stream->record();
  EXPECT_FALSE(event.done());
  stream.reset();
  event.synchronize();
  EXPECT_TRUE(event.done());
}

TEST_P(StreamTest, AnImageIsClonedToAnotherCacheFromEachPlace) {
  for (const Device& target : {device(), Device::simulated()}) {
    Cache other({.device = target, .gpu_memory = 2 * page_bytes, .log = ignore_warning});
    Context there(other);
    Ramps ramps(cache(), 3);
    add(context(), ramps[0], 0);
    context().acquire(modify_gpu(ramps[1])).release();
    context().acquire(read_texture(ramps[2])).release();
    for (int i = 0; i < 3; ++i) {
      ramps[i].header().set_pixel_size(2);
      Image twin = ramps[i].clone(other);
      fill(context(), ramps[i], -1);
      EXPECT_EQ(device_pixels(there, there.acquire(modify_gpu(twin))), page_ramp(i));
      add(there, twin, 5);
      EXPECT_EQ(twin.clone(cache()).to_vector(), page_ramp(i + 5));
      EXPECT_EQ(twin.header().pixel_size(), 2);
      EXPECT_THAT(ramps[i].to_vector(), Each(-1));
    }
  }
}

TEST_P(StreamTest, TwoCachesOnOneDeviceKeepTheirOwnBooks) {
  Cache small({.device = device(), .slots = 1});
  Ramps here(cache(), 3);
  Ramps there(small, 3);
  here.soil();
  there.soil();
  EXPECT_EQ(here.resident(), "012");
  EXPECT_EQ(there.resident(), "2");
  small.flush();
  EXPECT_EQ(cache().counters().used_bytes, 3 * page_bytes);
  EXPECT_THROW(touch(here.context, there[0]), InvalidArgument);
  EXPECT_TRUE(here.intact());
  EXPECT_TRUE(there.intact());
}

}  // namespace
}  // namespace imgcache::test
