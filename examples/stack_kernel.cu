// One kernel on a range of a stack, with a number from each image's header.

#include <cstdio>
#include <imgcache/imgcache.hpp>

constexpr int most_images = 8;
struct Weights {
  float of[most_images];
};

__global__ void weigh(float* images, std::int64_t stride, Weights weights) {
  float* image = images + blockIdx.x * stride;
  for (std::int64_t i = threadIdx.x; i < stride; i += blockDim.x) image[i] *= weights.of[blockIdx.x];
}

int main() try {
  imgcache::Cache cache({.device = imgcache::Device::cuda()});
  imgcache::Context context(cache);
  const imgcache::Shape shape{33, 33};
  imgcache::Stack stack(cache, shape, std::vector<float>(20 * shape.size(), 1));
  for (std::int64_t i = 0; i < stack.size(); ++i) {
    imgcache::Header header;
    header.set("weight", 0.5 * static_cast<double>(i));
    stack.set_header(i, header);
  }
  {
    const auto range = context.acquire(modify_gpu(stack.slice(4, 4 + most_images)));
    Weights weights{};
    float* weight = weights.of;
    for (const auto& header : range.headers()) *weight++ = static_cast<float>(header.get<double>("weight"));
    weigh<<<range.count(), 256, 0, context.stream()>>>(range.data(), range.stride(), weights);
  }
  const double inside = statistics(context, stack[10]).mean;
  const double outside = statistics(context, stack[12]).mean;
  std::printf("image 10 now has the mean %g, and image 12 still %g\n", inside, outside);
  return inside == 5 && outside == 1 ? 0 : 1;
} catch (const imgcache::DeviceUnavailable& error) {
  std::puts(error.what());
  return 77;
}
