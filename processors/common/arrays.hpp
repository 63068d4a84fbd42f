#pragma once

#include "image/step.hpp"

namespace imgcache::detail {

/// Intermediate arrays that outlive a step. They share one entry, which the cache may spill.
class Arrays {
 public:
  template <class T>
  class Array {
   public:
    Array() = default;
    /// After Step::begin(), given the step's block on memory().
    T* in(const Step::Ref<float>& block) const { return reinterpret_cast<T*>(block.get() + offset_); }
    const T* in(const Step::Ref<const float>& block) const {
      return reinterpret_cast<const T*>(block.get() + offset_);
    }

   private:
    friend class Arrays;
    explicit Array(std::int64_t offset) : offset_(offset) {}
    std::int64_t offset_ = 0;
  };

  template <class T>
  Array<T> add(std::int64_t count) {
    const Array<T> array(floats_);
    floats_ += Step::aligned(bytes_of<T>(count)) / bytes_of<float>(1);
    return array;
  }

  /// After the last add(). The arrays start as zeros.
  void create(Context& context) { memory_ = new_piece(state_of(context).store, {floats_}, Domain::real, 1); }
  const Piece& memory() const { return memory_; }

 private:
  std::int64_t floats_ = 0;
  Piece memory_;
};

constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return divide_up(value, step) * step;
}

}  // namespace imgcache::detail
