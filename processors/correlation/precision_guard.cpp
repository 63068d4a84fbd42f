#include "correlation/precision_guard.hpp"

#include <fmt/core.h>

#include <array>
#include <imgcache/processors/correlation.hpp>

#include "cache/store.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

Measured measured(const Piece& piece, const Step::Ref<const float>& pixels) {
  return {pixels.get(), piece.shape(), piece.domain(), piece.count};
}

Magnitude measure(Context& context, const Piece& image) {
  const bool on_host = currency_of(*image.entry).cpu;
  Step step(context, on_host ? Place::cpu : Place::gpu);
  const auto pixels = step.read(image);
  const auto on_device = on_host ? Step::Ref<Magnitude>() : step.scratch<Magnitude>(1);
  step.begin();
  Magnitude magnitude{};
  measure_magnitude(step.executor(), measured(image, pixels), on_host ? &magnitude : on_device.get());
  return on_host ? magnitude : step.download(on_device.get(), 1).front();
}

/// Remembers the last few, so that a loop of calls with one reference waits for the device only once.
Magnitude magnitude_of(Context& context, const Piece& image) {
  struct Known {
    std::weak_ptr<Entry> entry;
    std::int64_t index = 0;
    std::uint64_t version = 0;
    Magnitude magnitude{};
  };
  thread_local std::array<Known, 64> all;
  const Entry& entry = *image.entry;
  const std::uint64_t version = entry.store->observe([&] { return entry.version; });
  Known& known = all[(entry.id + image.first) % all.size()];
  // A user's memory may change unseen.
  if (entry.home || known.entry.lock() != image.entry || known.index != image.first ||
      known.version != version)
    known = {image.entry, image.first, version, measure(context, fitting(image))};
  return known.magnitude;
}

void require_held(std::string_view operation, const MagnitudePair& pair) {
  if (pair.rounds_away()) {
    throw PrecisionLost(
        operation,
        fmt::format("the means of its operands are {:.0f} and {:.0f} times their standard deviations",
                    pair.image.offset, pair.reference.offset));
  }
  if (pair.leaves_range())
    throw PrecisionLost(operation, fmt::format("its operands give values of about {:.0e}",
                                               pair.image.norm * pair.reference.norm));
}

}  // namespace

void require_precision(Context& context, std::string_view operation, const Piece& image,
                       const Piece& reference) {
  const Magnitude second = magnitude_of(context, reference);
  if (second.is_modest()) return;
  const bool same = image.entry == reference.entry && image.first == reference.first;
  require_held(operation, {same ? second : magnitude_of(context, image), second});
}

PrecisionGuard::PrecisionGuard(Context& context, std::string_view operation, const Stack& images,
                               const Stack* references)
    : context_(context), operation_(operation) {
  if (images.empty()) return;
  if (const Stack& partners = references != nullptr ? *references : images; partners.size() == 1) {
    if (images.size() == 1) {
      require_precision(context, operation, piece_of(images, 0), piece_of(partners, 0));
      return;
    }
    const Magnitude reference = magnitude_of(context, piece_of(partners, 0));
    if (reference.is_modest()) return;
    shared_ = reference;
  }
  lost_ = new_piece(state_of(context).store, {sizeof(MagnitudePair) / sizeof(float)}, Domain::real, 1);
}

void PrecisionGuard::inspect(const Batch& batch) const {
  if (!lost_.entry) return;
  const Piece& partners = batch.partners.entry && !shared_ ? batch.partners : batch.images;
  Step step(context_);
  const auto images = step.read(batch.images);
  const auto references = step.read(partners);
  const auto lost = step.modify(lost_);
  const auto pairs = step.scratch<MagnitudePair>(batch.images.count);
  step.begin();
  find_lost_map(step.executor(), measured(batch.images, images), measured(partners, references), shared_,
                pairs.get(), reinterpret_cast<MagnitudePair*>(lost.get()));
}

void PrecisionGuard::finish() const {
  if (!lost_.entry) return;
  Step step(context_);
  const auto lost = step.read(lost_);
  step.begin();
  require_held(operation_, step.download(reinterpret_cast<const MagnitudePair*>(lost.get()), 1).front());
}

}  // namespace imgcache::detail
