#include <fmt/format.h>

#include <imgcache/core/error.hpp>

#include "fft/split.hpp"
#include "image/require.hpp"
#include "match/scan_method.hpp"

namespace imgcache::detail {

Scan::Scan(Context& context, const Image& image, Shape templates, Keeps keeps) {
  require_real("matching", image, 1, 2);
  if (templates.nz > 1 || longest_side(templates) > largest_template) {
    throw InvalidArgument(fmt::format("matching needs 2D templates of at most {} pixels a side, not {}",
                                      largest_template, to_string(templates)));
  }
#if IMGCACHE_HAS_CUDA
  if (state_of(context).executor.kind() == DeviceKind::cuda)
    method_ = fused_scan(context, image, templates, keeps);
#endif
  if (!method_) method_ = host_scan(context, image, templates, keeps);
}

Scan::~Scan() = default;

void Scan::add(const Stack& templates, const Stack* terms) {
  constexpr std::int64_t most = 1 << 24;  // that a float counts
  if (method_->added + templates.size() > most)
    throw InvalidArgument(fmt::format("matching takes at most {} templates", most));
  for_each_batch(method_->context, templates, terms, method_->batch_size(), [&](const Batch& batch) {
    method_->add(batch);
    method_->added += static_cast<int>(batch.images.count);
  });
}

ScanMaps Scan::maps() {
  const Method& method = *method_;
  if (method.added == 0) throw InvalidArgument("matching needs at least one template");
  ScanMaps maps{{method.map_of(0), method.map_of(1)}};
  if (method.keeps == Keeps::likelihood) maps.likelihood = method.map_of(2);
  if (method.keeps == Keeps::moments) {
    maps.mean = method.map_of(2);
    maps.deviation = method.map_of(3);
  }
  return maps;
}

std::int64_t scan_length(std::int64_t length) {
  const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  return 8 * length >= 7 * power ? power : fast_length(length);
}

}  // namespace imgcache::detail
