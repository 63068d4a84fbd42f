#include "common/operand.hpp"

#include <numbers>

#include "device/launch.cuh"

namespace imgcache::detail {
namespace {

template <class Reader>
struct Copy {
  Reader from;
  Int3 corner;
  float* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    to[site.flat] = pixel_or_zero(from, site.image, site.x + corner.x, site.y + corner.y, site.z + corner.z);
  }
};

struct Scale {
  const Complex* from;
  float factor;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = from[site.flat] * factor; }
};

struct Phases {
  Complex* table;
  std::int64_t first_row;
  std::int64_t period;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto steps = static_cast<double>(site.x * (first_row + site.y) % period);
    const double angle = 2 * std::numbers::pi * steps / static_cast<double>(period);
    table[site.flat] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
};

Shape shape_of(const Pixels& pixels) { return {pixels.shape.x, pixels.shape.y, pixels.shape.z}; }

}  // namespace

Operand::Operand(Step& step, const Piece& piece, bool texture)
    : shape_(to_int3(stored_shape(piece.shape(), piece.domain()))),
      first_(piece.first),
      texture_(texture && !piece.encoding().is_narrow()) {
  memory_ = texture_ ? step.read_texture(piece) : step.read(piece);
}

Pixels Operand::pixels() const {
  if (!texture_) return {memory_.get(), shape_};
  const Array& array = memory_.array();
  const unsigned long long texture = array.texture(Filter::point);
  if (array.native() != nullptr)
    return {nullptr, shape_, texture, array.extent().rank(), static_cast<int>(first_) * shape_.z};
  // Off the GPU, a texture is the address of the array's pixels.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<const float*>(texture) + first_ * shape_.size(), shape_};
}

LinearOperand::LinearOperand(Step& step, const Piece& piece, bool texture)
    : step_(step),
      operand_(step, piece, texture),
      count_(piece.count),
      copies_(texture || piece.offset() % 2 != 0) {
  if (copies_) copy_ = step.scratch<float>(piece.size());
}

const float* LinearOperand::fetch() const {
  const Pixels pixels = operand_.pixels();
  if (!copies_) return pixels.data;
  copy_region(step_.executor(), pixels, {}, copy_.get(), shape_of(pixels), count_);
  return copy_.get();
}

void copy_region(const Executor& executor, const Pixels& from, Int3 corner, float* to, Shape shape,
                 std::int64_t count) {
  for_each(executor, shape, count, Copy<Pixels>{from, corner, to});
}

void copy_rolled(const Executor& executor, const Pixels& from, Int3 by, float* to, std::int64_t count) {
  for_each(executor, shape_of(from), count, Copy<Rolled>{{from, by}, {}, to});
}

void copy_scaled(const Executor& executor, const Complex* from, float factor, Complex* to, Shape shape,
                 std::int64_t count) {
  for_each(executor, shape, count, Scale{from, factor, to});
}

void fill_phases(const Executor& executor, Complex* table, std::int64_t columns, std::int64_t rows,
                 std::int64_t first_row, std::int64_t period) {
  for_each(executor, {columns, rows}, 1, Phases{table, first_row, period});
}

}  // namespace imgcache::detail
