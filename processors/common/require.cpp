#include "common/require.hpp"

#include <fmt/core.h>

#include <imgcache/core/error.hpp>

namespace imgcache::detail {

void require_domain(std::string_view operation, const Stack& images, Domain domain) {
  if (images.domain() == domain) return;
  throw InvalidArgument(
      fmt::format("{} needs {} images", operation, domain == Domain::real ? "real" : "Fourier"));
}

void require_real(std::string_view operation, const Stack& images, int lowest, int highest) {
  require_domain(operation, images, Domain::real);
  const int rank = images.shape().rank();
  if (rank >= lowest && rank <= highest) return;
  const std::string ranks =
      lowest == highest ? fmt::format("{}D", lowest) : fmt::format("{}D or {}D", lowest, highest);
  throw InvalidArgument(
      fmt::format("{} needs {} images, not {}", operation, ranks, to_string(images.shape())));
}

void require_same_shape(std::string_view operation, const Stack& images, const Stack& references) {
  if (images.shape() == references.shape()) return;
  throw InvalidArgument(fmt::format("{} needs references of the images' shape, {}, not {}", operation,
                                    to_string(images.shape()), to_string(references.shape())));
}

void require_partners(std::string_view operation, const Stack& images, const Stack& partners) {
  if (partners.size() == 1 || partners.size() == images.size()) return;
  throw InvalidArgument(fmt::format("{} of {} images needs one second operand or one for each, not {}",
                                    operation, images.size(), partners.size()));
}

void require_shift_limit(std::string_view operation, std::optional<std::int64_t> max_shift) {
  if (max_shift.value_or(0) >= 0) return;
  throw InvalidArgument(fmt::format("{} needs a shift limit of 0 or more, not {}", operation, *max_shift));
}

}  // namespace imgcache::detail
