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

bool has_square_pixels(const Header& header, Shape shape) {
  const auto same = [x = pixel_size_along(header, 0), &header](int axis) {
    return std::abs(pixel_size_along(header, axis) - x) <= 0.01 * x;
  };
  return (shape.ny == 1 || same(1)) && (shape.nz == 1 || same(2));
}

Optics parse(const Header& header, Shape shape, WithCtf with_ctf, std::optional<double> pixel_size) {
  return {header.pixel_size(), with_ctf == WithCtf::yes ? header.ctf() : std::nullopt,
          whole_offset(header, shape, pixel_size), has_square_pixels(header, shape)};
}

/// Goes on while `visit` returns true.
template <class Visit>
void visit_while(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size, Visit visit) {
  if (images.empty()) return;
  const HeaderSource headers = optics_of(images);
  const Optics first = parse(headers(0), images.shape(), with_ctf, pixel_size);
  if (!visit(0, first)) return;
  if (!headers.optics_vary()) {
    for (std::int64_t position = 1; position < images.size(); ++position) {
      if (!visit(position, first)) return;
    }
    return;
  }
  constexpr std::int64_t most = 4096;
  std::vector<Optics> block;
  for (std::int64_t start = 1; start < images.size(); start += most) {
    Interruption::check();
    block.resize(std::min(most, images.size() - start));
    for_each_optics_at_once(images.slice(start, start + std::ssize(block)), with_ctf, pixel_size,
                            [&](std::int64_t position, const Optics& optics) { block[position] = optics; });
    for (std::int64_t position = start; const Optics& optics : block) {
      if (!visit(position++, optics)) return;
    }
  }
}

}  // namespace

void for_each_optics_at_once(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size,
                             const std::function<void(std::int64_t, const Optics&)>& visit) {
  const HeaderSource headers = optics_of(images);
  const auto visit_range = [&, shape = images.shape()](std::int64_t begin, std::int64_t end) {
    const auto optics = [&](const Header& header) { return parse(header, shape, with_ctf, pixel_size); };
    for (std::int64_t i = begin; i < end; ++i) visit(i, headers.look_at(i, optics));
  };
  if (images.empty()) return;
  visit_range(0, 1);  // so that a fault that all have is told of the first
  constexpr std::int64_t worth_a_thread = 32;
  Internals::state(images)->store->workers()->parallel_for(
      images.size() - 1, worth_a_thread,
      [&](std::int64_t begin, std::int64_t end) { visit_range(begin + 1, end + 1); });
}

void for_each_optics(const Stack& images, WithCtf with_ctf, std::optional<double> pixel_size,
                     const std::function<void(std::int64_t, const Optics&)>& visit) {
  visit_while(images, with_ctf, pixel_size, [&](std::int64_t position, const Optics& optics) {
    visit(position, optics);
    return true;
  });
}

double required_pixel_size(std::string_view operation, const Optics& optics, const Stack& images,
                           std::int64_t position) {
  if (!optics.square_pixels) {
    throw InvalidArgument(fmt::format("{} needs square pixels, and those of image {} differ between the axes",
                                      operation, images.index(position)));
  }
  if (optics.pixel_size) return *optics.pixel_size;
  throw InvalidArgument(
      fmt::format("{} needs the pixel size, which the header of image {} does not give (--pixel-size)",
                  operation, images.index(position)));
}

std::vector<double> pixel_sizes(std::string_view operation, const Stack& images) {
  const bool vary = optics_of(images).optics_vary();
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
  const bool vary = optics_of(images).optics_vary();
  std::optional<Optics> found;
  visit_while(images, with_ctf, std::nullopt, [&](std::int64_t /*position*/, const Optics& optics) {
    if (wanted(optics)) found = optics;
    return !found && vary;
  });
  return found;
}

}  // namespace imgcache::detail
