#pragma once

#include <string>
#include <vector>

#include "cache/cache_fixture.hpp"

namespace imgcache::test {

/// Large enough to be page-locked.
constexpr Shape page{32, 32};
constexpr std::int64_t page_bytes = 4096;

inline std::vector<float> page_ramp(std::int64_t start, std::int64_t pages = 1) {
  return ramp(static_cast<float>(start), pages * page.size());
}

/// Separate images of a page each, made on the host. Image i is the ramp from i.
class Ramps {
 public:
  Ramps(Cache& cache, int count) : context(cache) {
    for (int i = 0; i < count; ++i) images_.emplace_back(cache, page, page_ramp(i));
  }

  Image& operator[](int index) { return images_.at(index); }

  void use(std::initializer_list<int> order) {
    for (const int index : order) touch(context, images_.at(index));
  }
  void sweep(int times = 1) {
    for (int done = 0; done < times; ++done) {
      for (const Image& image : images_) touch(context, image);
    }
  }
  /// Makes each image's device copy its only one, in turn.
  void soil() {
    for (const Image& image : images_) context.acquire(modify_gpu(image)).release();
  }

  /// The numbers of the images on the device, such as "013".
  std::string resident() const {
    std::string numbers;
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (images_[i].currency().gpu_rw) numbers += std::to_string(i);
    }
    return numbers;
  }

  testing::AssertionResult intact() const {
    for (int i = 0; i < std::ssize(images_); ++i) {
      if (images_[i].to_vector() != page_ramp(i)) return testing::AssertionFailure() << "image " << i;
    }
    return testing::AssertionSuccess();
  }

  Context context;

 private:
  std::vector<Image> images_;
};

/// For tests that thrash on purpose.
inline void ignore_warning(const std::string& /*line*/) {}

}  // namespace imgcache::test
