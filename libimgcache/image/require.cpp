#include "image/require.hpp"

#include <fmt/core.h>

#include <cmath>
#include <imgcache/core/error.hpp>

#include "core/checks.hpp"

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

void require_alike(std::string_view operation, const Stack& images, const Stack& others) {
  if (images.shape() == others.shape() && images.domain() == others.domain()) return;
  throw InvalidArgument(fmt::format("{} needs images of one shape, not of {} and of {}", operation,
                                    describe(images.shape(), images.domain()),
                                    describe(others.shape(), others.domain())));
}

void require_partners(std::string_view operation, const Stack& images, const Stack& partners) {
  if (partners.size() == 1 || partners.size() == images.size()) return;
  throw InvalidArgument(fmt::format("{} of {} images needs one second operand or one for each, not {}",
                                    operation, images.size(), partners.size()));
}

void require_positive(std::string_view operation, std::string_view what, std::optional<double> value) {
  if (!value || (*value > 0 && std::isfinite(*value))) return;
  throw InvalidArgument(fmt::format("{}: {} must be positive, not {}", operation, what, *value));
}

void require_position(const Stack& stack, std::int64_t position) {
  if (position >= 0 && position < stack.size()) return;
  throw InvalidArgument(fmt::format("there is no image {} in a stack of {}", position, stack.size()));
}

void require_writable(const Stack& stack) {
  if (!stack.writable())
    throw InvalidArgument("the stack is read-only: it is a view of a file, of an image or of another stack");
}

void require_shift_limit(std::string_view operation, std::optional<std::int64_t> max_shift) {
  if (max_shift.value_or(0) >= 0) return;
  throw InvalidArgument(fmt::format("{} needs a shift limit of 0 or more, not {}", operation, *max_shift));
}

}  // namespace imgcache::detail
