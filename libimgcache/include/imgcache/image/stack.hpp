#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/axes.hpp>
#include <imgcache/core/pixel_type.hpp>
#include <imgcache/image/image.hpp>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

namespace imgcache {

namespace detail {
class StackState;
}  // namespace detail

/// Images of one shape, cached in chunks: a read-only view of a file (open_stack), or a writable stack in
/// memory or on the GPU. A shared handle, as are its slices; safe to use from any thread.
/// Positions out of range throw InvalidArgument, as do a bad shape and a write to a read-only stack. Whatever
/// needs the pixels may throw what an Image's do.
class Stack {
 public:
  /// Zeros. They take no memory until they are used, so overwrite_gpu() makes a stack on the GPU alone.
  Stack(Cache& cache, Shape shape, std::int64_t count, Domain domain = Domain::real);
  /// A copy of `pixels`, on the host: a whole number of images, one after another.
  Stack(Cache& cache, Shape shape, std::span<const float> pixels, Domain domain = Domain::real);
  /// The same for pixels of any type, in which they are kept until they are written.
  Stack(Cache& cache, Shape shape, std::span<const std::byte> pixels, PixelType type);
  /// A read-only stack of one, which shares the image's pixels.
  Stack(const Image& image);  // NOLINT(google-explicit-constructor)

  Stack(const Stack&) = default;
  Stack(Stack&&) noexcept = default;
  // Not to a temporary, so that `stack.slice(0, 2) = other` does not compile.
  Stack& operator=(const Stack&) & = default;
  Stack& operator=(Stack&&) & noexcept = default;
  ~Stack() = default;

  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Shape shape() const;
  Domain domain() const;
  bool writable() const;
  /// The narrow type in which all of its pixels are kept, or else float32.
  PixelType stored_type() const;

  /// How its images are arranged, the slowest axis first. A plain stack has the one axis n. Results and
  /// slices keep the axes as far as they hold.
  std::vector<Axis> axes() const;
  /// A read-only view with other axes. Throws InvalidArgument unless they fit its size and have distinct
  /// names.
  Stack with_axes(std::vector<Axis> axes) const;

  /// A view of one image. Its pixels follow the stack until its own first write, which detaches it.
  Image operator[](std::int64_t position) const;
  /// Copies the pixels and the header of an image of the stack's shape.
  void set(std::int64_t position, const Image& image);

  /// A copy. It is const so that `stack.header(i).set(...)`, which would change nothing, does not compile.
  const Header header(std::int64_t position) const;
  void set_header(std::int64_t position, Header header);
  /// The image's number in its file, or in the whole stack of which this is a slice.
  std::int64_t index(std::int64_t position) const;

  /// The images from `first` up to, not including, `last`.
  Stack slice(std::int64_t first, std::int64_t last) const;

  /// A read-only view of the same pixels, whose headers `edit(header, position)` changes. It is called each
  /// time that one is read, on any thread, for as long as the view or anything made from it lives.
  Stack with_headers(std::function<void(Header&, std::int64_t)> edit) const;

  /// Gives views, as operator[] does. They are const, as a write to one would not reach the stack.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Image;
    using difference_type = std::int64_t;
    using pointer = void;
    using reference = const Image;

    Iterator() = default;
    const Image operator*() const { return (*stack_)[position_]; }
    Iterator& operator++() { return ++position_, *this; }
    Iterator operator++(int) { return {stack_, position_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    friend class Stack;
    Iterator(const Stack* stack, std::int64_t position) : stack_(stack), position_(position) {}
    const Stack* stack_ = nullptr;
    std::int64_t position_ = 0;
  };

  /// An iterator needs this handle to stay alive.
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size_}; }

  /// Calls `visit(batch, position of its first image)` for each chunk's worth of images in turn, while the
  /// next is read and uploaded. Results that are written batch by batch take no more memory for more images.
  void for_each_batch(const std::function<void(const Stack&, std::int64_t)>& visit) const;

  /// Applies to the chunks that hold these images.
  void hint(Hint hint) const;

  /// Frees the device memory of the chunks that hold these images. Throws Busy if one is locked.
  void evict() const;

  /// A copy of the pixels, image after image.
  std::vector<float> to_vector() const;

 private:
  friend struct detail::Internals;
  explicit Stack(std::shared_ptr<detail::StackState> state);
  std::shared_ptr<detail::StackState> state_;
  std::int64_t first_ = 0;
  std::int64_t size_ = 0;
};

namespace detail {
/// The only image of a new result, as an image of its own.
Image only_image(const Stack& result);
}  // namespace detail

}  // namespace imgcache
