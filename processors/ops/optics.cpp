#include "ops/optics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <vector>

#include "cache/store.hpp"
#include "core/header_keys.hpp"
#include "core/internals.hpp"
#include "core/interruption.hpp"
#include "image/stack_state.hpp"

namespace imgcache::detail {
namespace {

Int3 whole_offset(const Header& header, Shape shape, std::optional<double> pixel_size) {
  const auto within_box = [&](const auto* offset, double unit = 1) {
    if (offset == nullptr || offset->size() != 2) return Int3();
    const double x = std::round(offset->front() / unit);
    const double y = std::round(offset->back() / unit);
    const bool inside =
        2 * std::abs(x) <= static_cast<double>(shape.nx) && 2 * std::abs(y) <= static_cast<double>(shape.ny);
    return inside ? Int3{static_cast<int>(x), static_cast<int>(y)} : Int3();
  };
  if (const auto* angstroms = header.find<std::vector<double>>(angstrom_offset_key);
      angstroms != nullptr && pixel_size)
    return within_box(angstroms, *pixel_size);
  if (const auto* whole = header.find<std::vector<std::int64_t>>(offset_key)) return within_box(whole);
  return within_box(header.find<std::vector<double>>(offset_key));
}

Optics read_one(const Stack& images, std::int64_t position, WithCtf with_ctf,
                std::optional<double> pixel_size) {
  const Header header = optics_of(images, position);
  return {header.pixel_size(), with_ctf == WithCtf::yes ? header.ctf() : std::nullopt,
          whole_offset(header, images.shape(), pixel_size)};
}

/// Goes on while `visit` returns true. Threads share the reading: a GPU aligns a particle in less time than
/// one thread takes for its header.
template <class Visit>
void visit_while(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size, Visit visit) {
  if (images.empty()) return;
  const auto& state = Internals::state(images);
  const Optics first = read_one(images, 0, with_ctf, pixel_size);
  if (!visit(0, first)) return;
  if (!state->optics_vary()) {
    for (std::int64_t position = 1; position < images.size(); ++position) {
      if (!visit(position, first)) return;
    }
    return;
  }
  constexpr std::int64_t most = 2048;
  constexpr std::int64_t worth_a_thread = 32;
  std::vector<Optics> block;
  for (std::int64_t start = 1; start < images.size(); start += most) {
    Interruption::check();
    block.resize(std::min(most, images.size() - start));
    state->store->workers()->parallel_for(std::ssize(block), worth_a_thread,
                                          [&](std::int64_t begin, std::int64_t end) {
                                            for (std::int64_t i = begin; i < end; ++i)
                                              block[i] = read_one(images, start + i, with_ctf, pixel_size);
                                          });
    for (std::int64_t position = start; const Optics& optics : block) {
      if (!visit(position++, optics)) return;
    }
  }
}

}  // namespace

void for_each_optics(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size,
                     const std::function<void(std::int64_t, const Optics&)>& visit) {
  visit_while(images, with_ctf, pixel_size, [&](std::int64_t position, const Optics& optics) {
    visit(position, optics);
    return true;
  });
}

double required_pixel_size(std::string_view operation, const Optics& optics, const Stack& images,
                           std::int64_t position) {
  if (optics.pixel_size) return *optics.pixel_size;
  throw InvalidArgument(
      fmt::format("{} needs the pixel size, which the header of image {} does not give (--pixel-size)",
                  operation, images.index(position)));
}

std::vector<double> pixel_sizes(std::string_view operation, const Stack& images) {
  const bool vary = Internals::state(images)->optics_vary();
  std::vector<double> sizes;
  visit_while(images, WithCtf::no, std::nullopt, [&](std::int64_t position, const Optics& optics) {
    sizes.push_back(required_pixel_size(operation, optics, images, position));
    return vary;
  });
  if (!sizes.empty() && std::ranges::count(sizes, sizes.front()) == std::ssize(sizes)) return {sizes.front()};
  return sizes;
}

std::optional<Optics> find_optics(const Stack& images, WithCtf with_ctf,
                                  const std::function<bool(const Optics&)>& wanted) {
  const bool vary = Internals::state(images)->optics_vary();
  std::optional<Optics> found;
  visit_while(images, with_ctf, std::nullopt, [&](std::int64_t /*position*/, const Optics& optics) {
    if (wanted(optics)) found = optics;
    return !found && vary;
  });
  return found;
}

}  // namespace imgcache::detail
