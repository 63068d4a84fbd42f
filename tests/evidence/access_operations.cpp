// The model's uses of pixels. Each changes the reference only after the cache has agreed.

#include <imgcache/image/arithmetic.hpp>

#include "evidence/model.hpp"

namespace imgcache::test {
namespace {

Lane& any_lane(Model& model, Rig& rig) { return *model.dice.pick(rig.lanes); }

Subject range_of(Model& model, Subject& whole, std::int64_t most) {
  const std::int64_t first = model.dice.below(whole.stack().size());
  const std::int64_t count = model.dice.between(1, std::min(most, whole.stack().size() - first));
  const std::int64_t stride = model.setting.shape.size();
  return {whole.stack().slice(first, first + count), whole.reference.part(first * stride, count * stride)};
}

Subject any_range(Model& model, Rig& rig) { return range_of(model, model.dice.pick(rig.stacks), 4); }

Held open(Model& model, Rig& rig, Subject& subject) {
  const auto* const range = std::get_if<Stack>(&subject.target);
  const bool reads = model.dice.one_in(2) || (range != nullptr && !range->writable());
  const Access access = reads ? Access::read : model.dice.one_of({Access::modify, Access::overwrite});
  const bool texture = reads && range == nullptr && model.dice.one_in(4);
  const Place place = texture ? Place::texture : model.dice.one_of({Place::cpu, Place::gpu, Place::gpu});
  Lane& lane = any_lane(model, rig);
  AnyGuard guard = lane.acquire(subject.target, place, access);
  if (!reads) subject.detach();
  rig.expect_free(subject.reference, access);
  // A reader of part of a chunk may be given a copy, which leaves the stack free to change.
  const bool copied = reads && (range != nullptr || subject.followed_chunk != 0);
  return {std::move(guard), &lane, access,
          copied ? Reference(subject.reference.snapshot()) : subject.reference};
}

void access_image(Model& model, Rig& rig) { model.finish(open(model, rig, model.dice.pick(rig.images))); }

void access_range(Model& model, Rig& rig) {
  Subject range = any_range(model, rig);
  model.finish(open(model, rig, range));
}

void hold(Model& model, Rig& rig) {
  Subject range = any_range(model, rig);
  rig.held.push_back(open(model, rig, model.dice.one_in(3) ? range : model.dice.pick(rig.images)));
}

void release(Model& model, Rig& rig) {
  if (rig.held.empty()) return;
  const auto chosen = std::next(rig.held.begin(), model.dice.below(std::ssize(rig.held)));
  Held held = std::move(*chosen);
  rig.held.erase(chosen);
  model.finish(std::move(held));
}

void acquire_two(Model& model, Rig& rig) {
  const Subject range = any_range(model, rig);
  Subject& written = model.dice.pick(rig.images);
  Lane& lane = any_lane(model, rig);
  auto [in, out] = lane.context().acquire(Request<AnyGuard>{read_gpu(range.target).details},
                                          Request<AnyGuard>{modify_gpu(written.target).details});
  in.place = out.place = Place::gpu;
  written.detach();
  rig.expect_free(range.reference, Access::read);
  rig.expect_free(written.reference, Access::modify);
  model.finish({std::move(in), &lane, Access::read, range.reference});
  model.finish({std::move(out), &lane, Access::modify, written.reference});
}

void read_back(Model& model, Rig& rig) {
  Subject subject = model.dice.one_in(3) ? any_range(model, rig) : model.dice.pick(rig.images);
  expect_pixels(std::visit([](const auto& target) { return target.to_vector(); }, subject.target),
                subject.reference.pixels());
  rig.expect_free(subject.reference, Access::read);
}

void read_as_stored(Model& model, Rig& rig) {
  const Subject range = any_range(model, rig);
  Context& context = any_lane(model, rig).context();
  if (model.dice.one_in(2)) context.acquire(read_gpu_stored(range.target)).release();
  const StoredGuard stored = context.acquire(read_cpu_stored(range.target));
  rig.expect_free(range.reference, Access::read);
  Pixels pixels(stored.size());
  detail::decode(detail::number_type(stored.type()), static_cast<const std::byte*>(stored.data()),
                 pixels.data(), stored.size());
  expect_pixels(pixels, range.reference.pixels());
}

void add_images(Model& model, Rig& rig) {
  Subject& sum = model.dice.pick(rig.images);
  Subject& term = model.dice.pick(rig.images);
  if (sum.image().shape() != term.image().shape()) return;
  add(any_lane(model, rig).context(), sum.image(), term.image());
  sum.detach();
  rig.expect_free(sum.reference, Access::modify);
  std::ranges::transform(sum.reference.pixels(), term.reference.pixels(), sum.reference.pixels().begin(),
                         std::plus());
}

CopyOptions draw_region(Dice& dice, Shape source, Shape target) {
  if (source == target && dice.one_in(3)) return {};
  const Shape size{dice.between(1, std::min(source.nx, target.nx)), dice.between(1, source.ny),
                   dice.between(1, source.nz)};
  const auto corner = [&](Shape shape) {
    return Offset{dice.between(0, shape.nx - size.nx), dice.between(0, shape.ny - size.ny),
                  dice.between(0, shape.nz - size.nz)};
  };
  return {corner(source), corner(target), size};
}

/// Where each pixel of a region is in its image.
std::vector<std::int64_t> positions(Shape shape, Offset corner, Shape size) {
  std::vector<std::int64_t> all;
  for (std::int64_t i = 0; i < size.size(); ++i) {
    const Offset at{corner.x + i % size.nx, corner.y + i / size.nx % size.ny,
                    corner.z + i / size.nx / size.ny};
    all.push_back((at.z * shape.ny + at.y) * shape.nx + at.x);
  }
  return all;
}

void copy_region(Model& model, Rig& rig) {
  Dice& dice = model.dice;
  Subject& source = dice.pick(rig.images);
  Subject& target = dice.pick(rig.images);
  CopyOptions options = draw_region(dice, source.image().shape(), target.image().shape());
  const Shape size = options.size.value_or(source.image().shape());
  const auto from = positions(source.image().shape(), options.source_corner, size);
  const auto to = positions(target.image().shape(), options.target_corner, size);
  if (&source == &target && std::ranges::find_first_of(from, to) != from.end()) return;
  for (auto* end : {&options.from, &options.to}) {
    if (dice.one_in(2)) *end = dice.one_of({Location::cpu, Location::gpu, Location::texture});
  }
  if (!model.events.empty() && dice.one_in(2)) options.after = {dice.pick(model.events)};

  Context& context = any_lane(model, rig).context();
  try {
    model.events.push_back(copy(context, source.image(), target.image(), options));
  } catch (const Tripped&) {
    if (options.to != Location::texture) throw;
    // A callback can also throw when the pixels have been copied, while room is made for the texture.
    model.events.push_back(copy(context, source.image(), target.image(), options));
  }
  if (model.events.size() > 4) model.events.erase(model.events.begin());
  target.detach();
  rig.expect_free(source.reference, Access::read);
  rig.expect_free(target.reference, Access::modify);
  for (std::size_t i = 0; i < to.size(); ++i)
    target.reference.pixels()[to[i]] = source.reference.pixels()[from[i]];
}

void wait(Model& model, Rig& rig) {
  Lane& lane = any_lane(model, rig);
  if (model.events.empty() || model.dice.one_in(3)) return lane.settle();
  const Event& event = model.dice.pick(model.events);
  if (!event.done()) model.dice.one_in(2) ? event.synchronize() : lane.context().stream().wait(event);
}

void set_in_stack(Model& model, Rig& rig) {
  Subject place = range_of(model, model.dice.pick(rig.stacks), 1);
  Subject& source = model.dice.pick(rig.images);
  if (!place.stack().writable() || source.image().shape() != model.setting.shape) return;
  place.stack().set(0, source.image());
  if (place.reference.overlaps(source.reference)) return;
  rig.expect_free(place.reference, Access::overwrite);
  place.reference.assign(source.reference.pixels());
}

void sweep(Model& model, Rig& rig) {
  Subject& whole = model.dice.pick(rig.stacks);
  Lane& lane = any_lane(model, rig);
  const std::int64_t stride = model.setting.shape.size();
  const auto visit = [&](const Stack& batch, std::int64_t first) {
    lane.expect(lane.acquire(batch, Place::gpu, Access::read),
                whole.reference.pixels().subspan(first * stride, batch.size() * stride));
  };
  if (model.setting.prefetches) return whole.stack().for_each_batch(visit);
  for (std::int64_t i = 0; i < whole.stack().size(); ++i) visit(whole.stack().slice(i, i + 1), i);
}

void hint(Model& model, Rig& rig) {
  const Hint advice =
      model.dice.one_of({Hint::prefetch, Hint::keep_resident, Hint::will_not_need, Hint::normal});
  if (advice == Hint::prefetch && !model.setting.prefetches) return;
  const Subject subject = model.dice.one_in(3) ? any_range(model, rig) : model.dice.pick(rig.images);
  std::visit([&](const auto& target) { target.hint(advice); }, subject.target);
}

void evict(Model& model, Rig& rig) {
  const Subject subject = model.dice.one_in(3) ? any_range(model, rig) : model.dice.pick(rig.images);
  std::visit([](const auto& target) { target.evict(); }, subject.target);
}

}  // namespace

std::span<const Operation> access_operations() {
  static constexpr Operation all[] = {
      {"access an image", 250, access_image},
      {"access a range", 100, access_range},
      {"hold a guard", 25, hold},
      {"release a guard", 70, release},
      {"acquire two", 30, acquire_two},
      {"read back", 50, read_back},
      {"read as stored", 20, read_as_stored},
      {"add", 50, add_images},
      {"copy", 100, copy_region},
      {"wait", 20, wait},
      {"set in a stack", 40, set_in_stack},
      {"sweep", 10, sweep},
      {"hint", 30, hint},
      {"evict", 20, evict},
  };
  return all;
}

}  // namespace imgcache::test
