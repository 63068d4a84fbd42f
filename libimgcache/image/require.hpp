#pragma once

#include <cstdint>
#include <imgcache/image/stack.hpp>
#include <optional>
#include <string_view>

// Checks of operands. Each throws an InvalidArgument that names the operation.

namespace imgcache::detail {

void require_domain(std::string_view operation, const Stack& images, Domain domain);
/// Real images whose rank is from `lowest` to `highest`.
void require_real(std::string_view operation, const Stack& images, int lowest = 1, int highest = 3);
/// Of one shape and domain.
void require_alike(std::string_view operation, const Stack& images, const Stack& others);
/// One partner for all images, or one for each.
void require_partners(std::string_view operation, const Stack& images, const Stack& partners);
/// `what` is such as "the diameter".
void require_positive(std::string_view operation, std::string_view what, std::optional<double> value);
void require_position(const Stack& stack, std::int64_t position);
void require_writable(const Stack& stack);
void require_shift_limit(std::string_view operation, std::optional<std::int64_t> max_shift);

}  // namespace imgcache::detail
