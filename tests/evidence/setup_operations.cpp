// The model's changes to what exists: images, stacks, streams and limits.

#include <gtest/gtest.h>

#include "cache/entry.hpp"
#include "evidence/model.hpp"

namespace imgcache::test {
namespace {

Shape any_shape(Model& model) {
  Shape shape = model.setting.shape;
  if (model.dice.one_in(5)) ++shape.nx;
  return shape;
}

void replace_image(Model& model, Rig& rig, Subject subject) {
  model.dice.pick(rig.images) = std::move(subject);
}

void make_image(Model& model, Rig& rig) {
  const Shape shape = any_shape(model);
  const bool zeros = model.dice.one_in(2);
  const Pixels pixels = zeros ? Pixels(shape.size()) : model.new_pixels(shape.size());
  const Image image = !zeros                 ? Image(*rig.cache, shape, pixels)
                      : model.dice.one_in(2) ? Image(*rig.cache, shape)
                                             : Image::on_gpu(model.dice.pick(rig.lanes)->context(), shape);
  replace_image(model, rig, {image, Reference(pixels)});
}

void view_stack(Model& model, Rig& rig) {
  Subject& whole = model.dice.pick(rig.stacks);
  const std::int64_t position = model.dice.below(whole.stack().size());
  const std::int64_t stride = model.setting.shape.size();
  const Image view = whole.stack()[position];
  replace_image(model, rig, {view, whole.reference.part(position * stride, stride), view.id()});
}

void clone(Model& model, Rig& rig) {
  Subject& source = model.dice.pick(rig.images);
  replace_image(model, rig, {source.image().clone(), Reference(source.reference.snapshot())});
}

void clone_across(Model& model, Rig& rig) {
  Subject& source = model.dice.pick(model.other(rig).images);
  replace_image(model, rig, {source.image().clone(*rig.cache), Reference(source.reference.snapshot())});
}

void adopt(Model& model, Rig& rig) {
  const Shape shape = any_shape(model);
  const Pixels pixels = model.new_pixels(shape.size());
  Lane& lane = *model.dice.pick(rig.lanes);
  const std::shared_ptr<float> memory = rig.allocate(lane, pixels, true);
  const auto deleter = [owned = memory](float* data) mutable {
    EXPECT_EQ(data, owned.get()) << "deleted twice";
    owned.reset();
  };
  try {
    replace_image(model, rig,
                  {Image::adopt(lane.context(), shape, memory.get(), deleter), Reference(pixels)});
  } catch (...) {
    lane.settle();  // the memory is still ours, and is being filled
    throw;
  }
}

void view_users_memory(Model& model, Rig& rig) {
  const Shape shape = any_shape(model);
  const Reference reference(model.new_pixels(shape.size()));
  if (model.dice.one_in(2)) {
    const auto memory = std::make_shared<Pixels>(reference.snapshot());
    return replace_image(model, rig,
                         {Image::view_cpu(*rig.cache, shape, memory->data(), memory), reference, 0,
                          memory->data(), Place::cpu});
  }
  Lane& lane = *model.dice.pick(rig.lanes);
  const std::shared_ptr<float> memory = rig.allocate(lane, reference.pixels(), false);
  lane.settle();
  replace_image(
      model, rig,
      {Image::view_gpu(*rig.cache, shape, memory.get(), memory), reference, 0, memory.get(), Place::gpu});
}

void write_unseen(Model& model, Rig& rig) {
  const auto view =
      std::ranges::find_if(rig.images, [](const Subject& each) { return each.users_memory != nullptr; });
  if (view == rig.images.end()) return;
  Lane& lane = *model.dice.pick(rig.lanes);
  // A writer's guard is how a user waits for the cache's own work on the memory.
  EXPECT_EQ(lane.acquire(view->target, view->users_place, Access::modify).fields().data, view->users_memory);
  const Pixels pixels = model.new_pixels(view->image().shape().size());
  if (view->users_place == Place::cpu) {
    expect_pixels({view->users_memory, pixels.size()}, view->reference.pixels());
    std::ranges::copy(pixels, view->users_memory);
  } else {
    lane.write(view->users_memory, pixels);
    lane.settle();
  }
  view->reference.assign(pixels);
}

/// Under a budget this small the cache would make each image a chunk, so the chunks are laid out here.
void lay_out_stack(Model& model, Rig& rig, const std::shared_ptr<RampFile>& file) {
  const Shape shape = model.setting.shape;
  const std::int64_t count = model.dice.between(1, 9);
  const auto& store = detail::Internals::store(*rig.cache);
  const auto state = std::make_shared<detail::StackState>(store, shape, Domain::real, count, file);
  for (std::int64_t first = 0, size = 0; first < count; first += size) {
    size = model.dice.between(1, std::min<std::int64_t>(3, count - first));
    state->place(first,
                 {std::make_shared<detail::Entry>(store, shape, Domain::real, size, file, first), 0, size});
  }
  const Reference reference(file ? file->pixels(0, count) : Pixels(count * shape.size()));
  model.dice.pick(rig.stacks) = {detail::Internals::make<Stack>(state), reference};
}

void make_stack(Model& model, Rig& rig) {
  lay_out_stack(model, rig,
                model.dice.one_in(3) ? std::make_shared<RampFile>(model.setting.shape, model.wires.file_read)
                                     : nullptr);
}

PixelType any_narrow_type(Model& model) {
  using enum PixelType;
  return model.dice.one_of({uint8, int8, uint16, int16, float16});
}

void open_narrow_file(Model& model, Rig& rig) {
  const auto encoding =
      model.dice.one_in(4) ? detail::Encoding::scaled_halves() : detail::Encoding{any_narrow_type(model)};
  lay_out_stack(model, rig, std::make_shared<RampFile>(model.setting.shape, model.wires.file_read, encoding));
}

/// No file holds it, so it spills, and a write widens it.
void make_narrow_stack(Model& model, Rig& rig) {
  const Shape shape = model.setting.shape;
  const PixelType type = any_narrow_type(model);
  const Pixels pixels =
      RampFile(shape, model.wires.file_read, {type}).pixels(model.dice.below(100), model.dice.between(1, 9));
  std::vector<std::byte> stored(pixels.size() * size_of(type));
  detail::encode(pixels, {stored.data(), type});
  model.dice.pick(rig.stacks) = {Stack(*rig.cache, shape, stored, type), Reference(pixels)};
}

void replace_lane(Model& model, Rig& rig) {
  if (!rig.held.empty()) return;
  // The first lane stays, to free the user's memory.
  rig.lanes[model.dice.between(1, std::ssize(rig.lanes) - 1)] =
      std::make_unique<Lane>(*rig.cache, Priority::normal, model.dice.one_in(2));
}

void resize(Model& model, Rig& rig) {
  Dice& dice = model.dice;
  Cache& cache = *rig.cache;
  const bool tight = dice.one_in(5);
  switch (dice.below(3)) {
    case 0:
      cache.set_gpu_memory(tight ? dice.between(1, 8 * rig.unit) : dice.between(18, 36) * rig.unit + 512);
      break;
    case 1:
      cache.set_slots(tight ? dice.between(1, 4) : dice.between(8, 24));
      break;
    default:
      cache.set_host_memory(tight ? dice.between(1, 3 * rig.unit) : dice.between(9, 24) * rig.unit);
  }
}

void squeeze(Model& model, Rig& rig) {
  rig.set_capacity(model.dice.one_in(5) ? std::optional(model.dice.below(12 * rig.unit)) : std::nullopt);
}

void flush(Model& model, Rig& rig) {
  rig.cache->flush();
  if (!rig.held.empty() || model.setting.prefetches) return;
  EXPECT_EQ(rig.cache->counters().used_slots, 0) << rig.cache->dump();
  EXPECT_EQ(rig.cache->counters().used_bytes, 0) << rig.cache->dump();
}

}  // namespace

std::span<const Operation> setup_operations() {
  static constexpr Operation all[] = {
      {"make an image", 30, make_image},
      {"view a stack", 30, view_stack},
      {"clone", 20, clone},
      {"clone across caches", 20, clone_across},
      {"adopt", 10, adopt},
      {"view a user's memory", 15, view_users_memory},
      {"write unseen", 15, write_unseen},
      {"make a stack", 8, make_stack},
      {"open a narrow file", 4, open_narrow_file},
      {"make a narrow stack", 4, make_narrow_stack},
      {"replace a stream", 1, replace_lane},
      {"resize", 15, resize},
      {"squeeze the device", 5, squeeze},
      {"flush", 1, flush},
  };
  return all;
}

}  // namespace imgcache::test
