#include "report/shift_watch.hpp"

#include "core/portable.hpp"
#include "ops/optics.hpp"

namespace imgcache::jobs {

ShiftWatch::ShiftWatch(const Input& particles, const AlignOptions& search)
    : particles_(particles.images),
      pixel_size_(search.preprocessing.pixel_size),
      step_(detail::divide_up(particles_.size(), std::int64_t{2000})),
      sample_(search, particles_.shape()) {}

void ShiftWatch::add(const Alignment& found) {
  const std::int64_t position = position_++;
  if (position % step_ != 0 || found.status != Status::ok) return;
  detail::for_each_optics(particles_.slice(position, position + 1), detail::WithCtf::no, pixel_size_,
                          [&](std::int64_t /*position*/, const detail::Optics& optics) {
                            sample_.add(found, std::complex<double>(optics.offset.x, optics.offset.y));
                          });
}

void ShiftWatch::warn(Log& log) const {
  if (sample_.shifts_pile_up()) log.warning("shifts " + sample_.describe_pile(step_ > 1 ? "sampled " : ""));
}

}  // namespace imgcache::jobs
