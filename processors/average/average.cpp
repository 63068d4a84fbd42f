#include <fmt/core.h>

#include <imgcache/core/error.hpp>
#include <imgcache/processors/average.hpp>

#include "average/class_sums.hpp"
#include "average/combine_sums.hpp"
#include "core/checks.hpp"
#include "core/internals.hpp"

namespace imgcache {

struct Averager::State {
  State(Context& context, const Stack& particles, std::int64_t count, const Preprocessing& preprocessing)
      : classes(count),
        preprocessor("average", particles, preprocessing),
        sums(context, preprocessor, count) {}

  std::int64_t classes;
  detail::Preprocessor preprocessor;
  detail::ClassSums sums;
};

Averager::Averager(Context& context, const Stack& particles, std::int64_t classes,
                   const Preprocessing& preprocessing) {
  if (classes < 1) throw InvalidArgument(fmt::format("there cannot be {} class averages", classes));
  detail::check_shape(particles.shape(), classes);
  state_ = std::make_unique<State>(context, particles, classes, preprocessing);
}
Averager::Averager(Averager&&) noexcept = default;
Averager& Averager::operator=(Averager&&) noexcept = default;
Averager::~Averager() = default;

void Averager::add(const Stack& batch, std::span<const Alignment> alignments) {
  state_->preprocessor.require_batch(batch);
  if (std::ssize(alignments) != batch.size()) {
    throw InvalidArgument(fmt::format("averaging {} particles needs an alignment for each, not {}",
                                      batch.size(), alignments.size()));
  }
  for (const auto& [reference, pose, score, status] : alignments) {
    if (status != Status::ok) continue;
    if (reference < 0 || reference >= state_->classes)
      throw InvalidArgument(fmt::format("there is no class {} among {}", reference, state_->classes));
    if (!std::isfinite(pose.alpha + pose.tx + pose.ty)) throw InvalidArgument("averaging needs finite poses");
  }
  state_->sums.add(batch, state_->preprocessor.terms(batch), alignments);
}

Stack Averager::averages() const { return state_->sums.averages(); }

void detail::combine(Averager& averager, Communicator& ranks) {
  Internals::state(averager)->sums.combine(ranks);
}

}  // namespace imgcache
