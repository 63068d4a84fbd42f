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
void require_same_shape(std::string_view operation, const Stack& images, const Stack& references);
/// One partner for all images, or one for each.
void require_partners(std::string_view operation, const Stack& images, const Stack& partners);
void require_shift_limit(std::string_view operation, std::optional<std::int64_t> max_shift);

}  // namespace imgcache::detail
