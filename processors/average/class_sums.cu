#include "average/class_sums.hpp"

#include "common/batches.hpp"
#include "common/operand.hpp"
#include "core/angles.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/stack_state.hpp"
#include "particles/levels.hpp"

namespace imgcache::detail {
namespace {

constexpr float fixed_unit = 1 << 20;
/// Added to the summed squares of the CTFs. One particle's noise is then at most as loud as it was.
constexpr float wiener_constant = 0.25F;

IMGCACHE_INLINE std::int64_t to_fixed(float value) {
  constexpr float most = 2000;  // standard deviations, and within an int, which the GPU converts to quickly
  return static_cast<int>(std::min(std::max(value, -most), most) * fixed_unit);
}

IMGCACHE_INLINE Complex frequency_at(Site site, Int3 shape) {
  return {static_cast<float>(site.x) / static_cast<float>(shape.x),
          static_cast<float>(signed_index(site.y, shape.y)) / static_cast<float>(shape.y)};
}

struct ApplyCtf {
  const CtfTerms* ctfs;
  CtfMode mode;
  Int3 shape;
  Complex* spectra;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Complex at = frequency_at(site, shape);
    spectra[site.flat] = spectra[site.flat] * (ctfs[site.image].weights(mode, at.re, at.im).particle /
                                               static_cast<float>(shape.size()));
  }
};

struct Member {
  int image;
  Complex turn;
  Complex shift;
  float flip;
  CtfTerms ctf;

  /// From the reference's frame to the particle's.
  IMGCACHE_PORTABLE Complex source(Complex at, Complex less) const {
    return Complex{flip * at.re - less.re, at.im - less.im} * turn;
  }
};

/// The members that one sum has in a batch.
struct Group {
  std::int64_t sum;
  int begin;
  int end;
};

struct AddPixels {
  Pixels images;
  const Member* members;
  const Group* groups;
  std::int64_t* sums;
  std::int64_t* counts;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Group group = groups[site.image];
    const Int3 centre{images.shape.x / 2, images.shape.y / 2};
    const Complex at{static_cast<float>(site.x - centre.x), static_cast<float>(site.y - centre.y)};
    std::int64_t sum = 0;
    for (int i = group.begin; i < group.end; ++i) {
      const Complex from = members[i].source(at, members[i].shift);
      sum += to_fixed(bilinear(images, members[i].image, from.re, from.im));
    }
    sums[group.sum * images.shape.size() + site.within] += sum;
    if (site.within == 0) counts[group.sum] += group.end - group.begin;
  }
};

struct AddWeights {
  Int3 shape;
  const Member* members;
  const Group* groups;
  std::int64_t* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Group group = groups[site.image];
    std::int64_t sum = 0;
    for (int i = group.begin; i < group.end; ++i) {
      const Complex from = members[i].source(frequency_at(site, shape), {0, 0});
      sum += to_fixed(members[i].ctf.weights(CtfMode::weight, from.re, from.im).model);
    }
    sums[group.sum * (shape.x / 2 + 1) * shape.y + site.within] += sum;
  }
};

/// Reads the first `merged` of each class's parts as one.
struct Merged {
  const std::int64_t* sums;
  std::int64_t size;
  int parts;
  int merged;

  IMGCACHE_PORTABLE float operator()(std::int64_t image, std::int64_t within) const {
    std::int64_t sum = 0;
    for (int i = 0; i < merged; ++i) sum += sums[(image * parts + i) * size + within];
    return static_cast<float>(sum);
  }
};

struct ToFloats {
  Merged pixels;
  Merged counts;
  bool divides;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = pixels(site.image, site.within) / fixed_unit /
                    (divides ? std::max(counts(site.image, 0), 1.0F) : 1.0F);
  }
};

struct Wiener {
  Merged weights;
  float scale;
  Complex* spectra;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    spectra[site.flat] =
        spectra[site.flat] * (scale / (weights(site.image, site.within) / fixed_unit + wiener_constant));
  }
};

}  // namespace

ClassSums::ClassSums(Context& context, const Treatment& treatment, std::int64_t classes, int parts)
    : context_(context), treatment_(treatment), parts_(parts), counts_(classes * parts) {
  const std::int64_t pixels = treatment.shape.size();
  const std::int64_t bins = weighted() ? spectrum_shape(treatment.shape).size() : 0;
  const std::int64_t size =
      parts * std::max<std::int64_t>(
                  usable_budget(context) / 16 / bytes_of<std::int64_t>(parts * (pixels + bins)), 1);
  for (std::int64_t first = 0; first < std::ssize(counts_); first += size) {
    Block& block = blocks_.emplace_back(Block{first, std::min(size, std::ssize(counts_) - first)});
    block.pixels = block.arrays.add<std::int64_t>(block.count * pixels);
    block.weights = block.arrays.add<std::int64_t>(block.count * bins);
    block.members = block.arrays.add<std::int64_t>(block.count);
    block.arrays.create(context);
  }
}

void ClassSums::add(const Stack& particles, std::span<const CtfTerms> ctfs,
                    std::span<const Alignment> alignments) {
  // A batch that finds no room is tried again in halves, and must not reach a block twice.
  std::vector<std::int64_t> added(blocks_.size());
  const std::int64_t limit = batch_limit(context_, 3 * spectrum_bytes(treatment_.shape));
  for_each_batch(context_, particles, nullptr, limit, [&](const Batch& batch) {
    const std::int64_t count = batch.images.count;
    const auto own_ctfs = ctfs.empty() ? ctfs : ctfs.subspan(batch.position, count);
    const Arrays prepared = prepare(batch.images, own_ctfs);
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const std::int64_t skipped = std::min(added[i] - batch.position, count);
      add_to(blocks_[i], prepared, own_ctfs, alignments.subspan(batch.position, count),
             static_cast<int>(skipped));
      added[i] += count - skipped;
    }
  });
  for (const Alignment& alignment : alignments) {
    if (alignment.status == Status::ok) ++counts_[alignment.reference];
  }
}

/// Its only array is the particles, normalised and multiplied by their CTFs.
Arrays ClassSums::prepare(const Piece& images, std::span<const CtfTerms> ctfs) const {
  const Shape shape = treatment_.shape;
  const std::int64_t count = images.count;
  Arrays arrays;
  const auto pixels = arrays.add<float>(count * shape.size());
  arrays.create(context_);
  Step step(context_);
  const Operand operand(step, images, false);
  const auto claim = step.overwrite(arrays.memory());
  const auto levels = step.scratch<Level>(count);
  const auto terms = step.scratch<CtfTerms>(std::ssize(ctfs));
  const auto spectra = step.scratch<Complex>(std::ssize(ctfs) * spectrum_shape(shape).size());
  std::optional<ForwardFft> forward;
  std::optional<InverseFft> inverse;
  if (!ctfs.empty()) {
    forward.emplace(step, shape, count);
    inverse.emplace(step, shape, count);
  }
  step.begin();

  const Executor& executor = step.executor();
  find_levels(executor, operand.pixels(), count, treatment_.mask, Zero::rim, levels.get());
  isolate(
      executor, operand.pixels(), count, levels.get(),
      {.mask = treatment_.mask, .shape = shape, .keeps = Isolation::Keeps::all, .factor = treatment_.sign()},
      pixels.in(claim));
  if (!forward || !inverse) return arrays;
  step.upload(terms.get(), std::vector(ctfs.begin(), ctfs.end()));
  (*forward)(pixels.in(claim), spectra.get());
  for_each(executor, spectrum_shape(shape), count,
           ApplyCtf{terms.get(), treatment_.ctf_mode, to_int3(shape), spectra.get()});
  (*inverse)(spectra.get(), pixels.in(claim));
  return arrays;
}

void ClassSums::add_to(const Block& block, const Arrays& prepared, std::span<const CtfTerms> ctfs,
                       std::span<const Alignment> alignments, int first) const {
  std::vector<std::pair<std::int64_t, int>> order;
  for (int i = first; i < std::ssize(alignments); ++i) {
    const std::int64_t sum = alignments[i].reference - block.first;
    if (alignments[i].status == Status::ok && sum >= 0 && sum < block.count) order.emplace_back(sum, i);
  }
  if (order.empty()) return;
  std::sort(order.begin(), order.end());
  std::vector<Member> members;
  std::vector<Group> groups;
  for (const auto& [sum, image] : order) {
    const Pose& pose = alignments[image].pose;
    const auto [cos, sin] = cos_sin_degrees(pose.alpha);
    const auto place = static_cast<int>(members.size());
    if (groups.empty() || groups.back().sum != sum) groups.push_back({sum, place, place});
    ++groups.back().end;
    members.push_back({image,
                       {static_cast<float>(cos), static_cast<float>(sin)},
                       {static_cast<float>(pose.tx), static_cast<float>(pose.ty)},
                       pose.mirror ? -1.0F : 1.0F,
                       ctfs.empty() ? CtfTerms{} : ctfs[image]});
  }

  const Shape shape = treatment_.shape;
  Step step(context_);
  const auto images = step.read(prepared.memory());
  const auto sums = step.modify(block.arrays.memory());
  const auto member_table = step.scratch<Member>(std::ssize(members));
  const auto group_table = step.scratch<Group>(std::ssize(groups));
  step.begin();
  step.upload(member_table.get(), members);
  step.upload(group_table.get(), groups);
  for_each(step.executor(), shape, std::ssize(groups),
           AddPixels{{images.get(), to_int3(shape)},
                     member_table.get(),
                     group_table.get(),
                     block.pixels.in(sums),
                     block.members.in(sums)});
  if (weighted()) {
    for_each(step.executor(), spectrum_shape(shape), std::ssize(groups),
             AddWeights{to_int3(shape), member_table.get(), group_table.get(), block.weights.in(sums)});
  }
}

Piece ClassSums::average(const Block& block, std::int64_t first, std::int64_t count,
                         std::optional<int> part) const {
  const Shape shape = treatment_.shape;
  const std::int64_t bins = spectrum_shape(shape).size();
  Piece result = new_piece(state_of(context_).store, shape, Domain::real, count);
  Step step(context_);
  const auto sums = step.read(block.arrays.memory());
  const auto out = step.overwrite(result);
  const auto spectra = step.scratch<Complex>(weighted() ? count * bins : 0);
  std::optional<ForwardFft> forward;
  std::optional<InverseFft> inverse;
  if (weighted()) {
    forward.emplace(step, shape, count);
    inverse.emplace(step, shape, count);
  }
  step.begin();

  const auto from = [&](const Arrays::Array<std::int64_t>& array, std::int64_t size) {
    return Merged{array.in(sums) + (first * parts_ + part.value_or(0)) * size, size, parts_,
                  part ? 1 : parts_};
  };
  for_each(step.executor(), shape, count,
           ToFloats{from(block.pixels, shape.size()), from(block.members, 1), !weighted(), out.get()});
  if (!forward || !inverse) return result;
  (*forward)(out.get(), spectra.get());
  for_each(step.executor(), spectrum_shape(shape), count,
           Wiener{from(block.weights, bins), 1 / static_cast<float>(shape.size()), spectra.get()});
  (*inverse)(spectra.get(), out.get());
  return result;
}

std::vector<std::int64_t> ClassSums::counts(std::optional<int> part) const {
  std::vector<std::int64_t> totals(counts_.size() / parts_);
  for (std::int64_t sum = 0; sum < std::ssize(counts_); ++sum) {
    if (!part || sum % parts_ == *part) totals[sum / parts_] += counts_[sum];
  }
  return totals;
}

Stack ClassSums::averages(std::optional<int> part) const {
  const Shape shape = treatment_.shape;
  const std::vector<std::int64_t> totals = counts(part);
  const auto& store = state_of(context_).store;
  auto result = std::make_shared<StackState>(store, shape, Domain::real, std::ssize(totals));
  const std::int64_t limit =
      std::min(chunk_images(*store, shape, Domain::real), batch_limit(context_, 2 * spectrum_bytes(shape)));
  for (const Block& block : blocks_) {
    in_batches(context_, block.count / parts_, limit, [&](std::int64_t first, std::int64_t count) {
      result->place(block.first / parts_ + first, average(block, first, count, part));
    });
  }
  for (std::int64_t image = 0; image < result->size; ++image) {
    Header header;
    header.set("ptcl_repr", totals[image]);
    if (treatment_.pixel_size) header.set_pixel_size(*treatment_.pixel_size);
    result->set_header(image, std::move(header));
  }
  return Internals::make<Stack>(std::move(result));
}

}  // namespace imgcache::detail
