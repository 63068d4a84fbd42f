#pragma once

#include <imgcache/processors/best_matches.hpp>
#include <memory>

namespace imgcache::detail {

/// What a scan keeps of each pixel's scores, beside the best and its template.
enum class Keeps {
  best,
  moments,
  likelihood,  ///< the logarithm of the sum of their exponentials
};

struct ScanMaps : BestMatches {
  std::optional<Image> likelihood{};
};

/// A template's score is `scale` times its correlation, plus `offset`.
struct ScoreTerms {
  float scale;
  float offset;  ///< only with Keeps::likelihood
};

constexpr std::int64_t largest_template = 2048;

/// best_matches() for templates that come in batches. They count on from batch to batch, up to 2^24.
class Scan {
 public:
  Scan(Context& context, const Image& image, Shape templates, Keeps keeps);
  ~Scan();

  /// `terms` is a row of two floats, a ScoreTerms, for each template. It does not wait for the device.
  void add(const Stack& templates, const Stack* terms = nullptr);
  ScanMaps maps();

  class Method;

 private:
  std::unique_ptr<Method> method_;
};

/// The length, from this one on, to which an image's side is best padded. A GPU is quickest at a power of
/// two.
std::int64_t scan_length(std::int64_t length);

}  // namespace imgcache::detail
