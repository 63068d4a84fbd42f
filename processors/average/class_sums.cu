#include "average/class_sums.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/stack_state.hpp"
#include "particles/centred_images.hpp"
#include "particles/masked_images.hpp"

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
  float scale;  ///< the particle's pixels in one of the sum's
  float ratio;  ///< its inverse, for frequencies
  CtfTerms ctf;

  /// From the reference's frame to the particle's.
  IMGCACHE_PORTABLE Complex source(Complex at, Complex less) const {
    return Complex{flip * at.re - less.re, at.im - less.im} * turn;
  }
};

/// The members that one sum has in a batch.
struct Group {
  std::int64_t offset;  ///< of the sum
  int begin;
  int end;
};

struct AddPixels {
  Pixels images;
  const Member* members;
  const Group* groups;
  std::int64_t* sums;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const Group group = groups[site.image];
    const Int3 centre{images.shape.x / 2, images.shape.y / 2};
    const Complex at{static_cast<float>(site.x - centre.x), static_cast<float>(site.y - centre.y)};
    std::int64_t sum = 0;
    for (int i = group.begin; i < group.end; ++i) {
      const Complex from = members[i].source(at * members[i].scale, members[i].shift);
      sum += to_fixed(bilinear(images, members[i].image, from.re, from.im));
    }
    sums[group.offset + site.within] += sum;
    if (site.within == 0) sums[group.offset + images.shape.size()] += group.end - group.begin;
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
      const Complex from = members[i].source(frequency_at(site, shape) * members[i].ratio, {0, 0});
      sum += to_fixed(members[i].ctf.weights(CtfMode::weight, from.re, from.im).model);
    }
    sums[group.offset + site.within] += sum;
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

ClassSums::ClassSums(Context& context, const Preprocessor& preprocessor, std::int64_t classes, int parts)
    : context_(context),
      preprocessor_(preprocessor),
      parts_(parts),
      sum_size_(preprocessor.shape.size() + 1 + (weighted() ? spectrum_shape(preprocessor.shape).size() : 0)),
      sums_(Internals::make<Stack>(std::make_shared<StackState>(
          state_of(context).store, Shape{bytes_of<std::int64_t>(parts * sum_size_) / bytes_of<float>(1)},
          Domain::real, classes))),
      counts_(classes * parts) {}

void ClassSums::add(const Stack& particles, std::span<const ParticleTerms> terms,
                    std::span<const Alignment> alignments) {
  // A batch that finds no room is tried again in halves, and must not add a particle twice.
  std::vector<bool> added(alignments.size());
  const std::int64_t limit = roomy_batch_limit(context_, 3 * spectrum_bytes(preprocessor_.shape));
  for_each_batch(context_, particles, nullptr, limit, [&](const Batch& batch) {
    const auto own = alignments.subspan(batch.position, batch.images.count);
    std::vector<Joining> joinings;
    for (int i = 0; i < std::ssize(own); ++i) {
      if (own[i].status == Status::ok && !added[batch.position + i])
        joinings.push_back({own[i].reference, i});
    }
    if (joinings.empty()) return;
    std::sort(joinings.begin(), joinings.end());
    const auto own_terms = terms.subspan(batch.position, own.size());
    const Arrays prepared = prepare(batch.images, own_terms);
    for (auto next = joinings.begin(); next != joinings.end();) {
      const std::int64_t first = next->sum / parts_;
      const Piece classes = piece_of(sums_, first);
      const auto end = std::lower_bound(next, joinings.end(), Joining{(first + classes.count) * parts_, 0});
      add_to(classes, prepared, own_terms, own, {next, end});
      for (; next != end; ++next) {
        added[batch.position + next->image] = true;
        ++counts_[next->sum];
      }
    }
  });
}

/// Its only array is the particles, normalised where they are known to be, and multiplied by their CTFs.
Arrays ClassSums::prepare(const Piece& images, std::span<const ParticleTerms> terms) const {
  const Shape shape = preprocessor_.shape;
  const std::int64_t count = images.count;
  const std::vector<CtfTerms> ctfs = preprocessor_.ctfs(terms);
  Arrays arrays;
  const auto pixels = arrays.add<float>(count * shape.size());
  arrays.create(context_);
  Step step(context_);
  const CentredImages operand(step, images, terms);
  const auto block = step.overwrite(arrays.memory());
  const auto levels = step.scratch<Levels>(count);
  const auto ctf_table = step.scratch<CtfTerms>(std::ssize(ctfs));
  const auto spectra = step.scratch<Complex>(std::ssize(ctfs) * spectrum_shape(shape).size());
  std::optional<ForwardFft> forward;
  std::optional<InverseFft> inverse;
  if (!ctfs.empty()) {
    forward.emplace(step, shape, count);
    inverse.emplace(step, shape, count);
  }
  step.begin();

  const Executor& executor = step.executor();
  find_levels(executor, operand.fetch(), count, preprocessor_.mask, Zero::rim, levels.get());
  write_masked(executor, operand.stored(), count, levels.get(),
               {.mask = preprocessor_.mask,
                .shape = shape,
                .keeps = Masking::Keeps::all,
                .factor = preprocessor_.sign()},
               pixels.in(block));
  if (!forward || !inverse) return arrays;
  step.upload(ctf_table.get(), ctfs);
  (*forward)(pixels.in(block), spectra.get());
  for_each(executor, spectrum_shape(shape), count,
           ApplyCtf{ctf_table.get(), preprocessor_.ctf_mode, to_int3(shape), spectra.get()});
  (*inverse)(spectra.get(), pixels.in(block));
  return arrays;
}

void ClassSums::add_to(const Piece& classes, const Arrays& prepared, std::span<const ParticleTerms> terms,
                       std::span<const Alignment> alignments, std::span<const Joining> joinings) const {
  const std::int64_t first_sum = joinings.front().sum / parts_ * parts_;
  std::vector<Member> members;
  std::vector<Group> groups;
  for (const auto& [sum, image] : joinings) {
    const Pose& pose = alignments[image].pose;
    const auto [cos, sin] = cos_sin_degrees(pose.alpha);
    const double ratio = terms[image].pixel_ratio;
    const auto place = static_cast<int>(members.size());
    const std::int64_t offset = (sum - first_sum) * sum_size_;
    if (groups.empty() || groups.back().offset != offset) groups.push_back({offset, place, place});
    ++groups.back().end;
    members.push_back({image,
                       {static_cast<float>(cos), static_cast<float>(sin)},
                       {static_cast<float>(pose.tx), static_cast<float>(pose.ty)},
                       pose.mirror ? -1.0F : 1.0F,
                       static_cast<float>(1 / ratio),
                       static_cast<float>(ratio),
                       terms[image].ctf});
  }

  const Shape shape = preprocessor_.shape;
  Step step(context_);
  const auto images = step.read(prepared.memory());
  const auto block = step.modify(classes);
  const auto member_table = step.scratch<Member>(std::ssize(members));
  const auto group_table = step.scratch<Group>(std::ssize(groups));
  step.begin();
  step.upload(member_table.get(), members);
  step.upload(group_table.get(), groups);
  auto* const sums = reinterpret_cast<std::int64_t*>(block.get());
  for_each(step.executor(), shape, std::ssize(groups),
           AddPixels{{images.get(), to_int3(shape)}, member_table.get(), group_table.get(), sums});
  if (weighted()) {
    for_each(step.executor(), spectrum_shape(shape), std::ssize(groups),
             AddWeights{to_int3(shape), member_table.get(), group_table.get(), sums + shape.size() + 1});
  }
}

std::vector<std::int64_t> ClassSums::counts(std::optional<int> part) const {
  std::vector<std::int64_t> totals(counts_.size() / parts_);
  for (std::int64_t sum = 0; sum < std::ssize(counts_); ++sum) {
    if (!part || sum % parts_ == *part) totals[sum / parts_] += counts_[sum];
  }
  return totals;
}

Stack ClassSums::averages(std::optional<int> part) const {
  const Shape shape = preprocessor_.shape;
  const Output output{.shape = shape, .scratch_bytes = 2 * spectrum_bytes(shape)};
  Stack result =
      map_stack(context_, sums_, nullptr, output, [&](Step& step, const Batch& batch, const auto& out) {
        const std::int64_t count = batch.images.count;
        const auto block = step.read(batch.images);
        const auto spectra = step.scratch<Complex>(weighted() ? count * spectrum_shape(shape).size() : 0);
        std::optional<ForwardFft> forward;
        std::optional<InverseFft> inverse;
        if (weighted()) {
          forward.emplace(step, shape, count);
          inverse.emplace(step, shape, count);
        }
        step.begin();

        const auto* const sums =
            reinterpret_cast<const std::int64_t*>(block.get()) + part.value_or(0) * sum_size_;
        const auto from = [&](std::int64_t offset) {
          return Merged{sums + offset, sum_size_, parts_, part ? 1 : parts_};
        };
        for_each(step.executor(), shape, count,
                 ToFloats{from(0), from(shape.size()), !weighted(), out.get()});
        if (!forward || !inverse) return;
        (*forward)(out.get(), spectra.get());
        for_each(step.executor(), spectrum_shape(shape), count,
                 Wiener{from(shape.size() + 1), 1 / static_cast<float>(shape.size()), spectra.get()});
        (*inverse)(spectra.get(), out.get());
      });
  const std::vector<std::int64_t> totals = counts(part);
  for (std::int64_t image = 0; image < result.size(); ++image) {
    Header header = preprocessor_.derived_header;
    header.set("ptcl_repr", totals[image]);
    result.set_header(image, std::move(header));
  }
  return result;
}

}  // namespace imgcache::detail
