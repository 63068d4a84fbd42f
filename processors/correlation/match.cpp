#include <algorithm>
#include <imgcache/processors/peaks.hpp>
#include <limits>

#include "common/operand.hpp"
#include "common/require.hpp"
#include "correlation/conditioned_search.hpp"
#include "correlation/normalise.hpp"
#include "correlation/refinement.hpp"
#include "correlation/screened_search.hpp"
#include "correlation/shift_search.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr bool has_cuda = IMGCACHE_HAS_CUDA;

class ByShift : public Comparison {
 public:
  ByShift(Context& context, Shape shape, std::int64_t references, const MatchOptions& options)
      : context_(context), shape_(shape), references_(references), options_(options) {
    constexpr std::int64_t fewest_to_screen = 8;
    if constexpr (has_cuda) {
      if (!options.exact && references >= fewest_to_screen)
        screen_ = Screen::create(state_of(context).executor.device(), shape, options.max_shift);
    }
  }

  Prepared::Sizes sizes() const override {
    return {stored_shape(shape_, Domain::fourier).size(),
            screen_ ? screen_->packed_bytes() / bytes_of<float>(1) : 0};
  }
  std::int64_t bytes_to_prepare() const override { return 2 * spectrum_bytes(shape_); }
  std::int64_t bytes_to_compare() const override {
    const std::int64_t bytes = ShiftSearch::bytes_per_pair(context_, shape_, options_.max_shift);
    // After the screen, an image has one pair at a time.
    return screen_ ? bytes / std::min<std::int64_t>(references_, 256) + bytes_of<float>(screen_->parts() + 1)
                   : bytes;
  }

  void prepare(const Piece& images, const Prepared& into) const override {
    Step step(context_);
    const Operand operand(step, images, options_.texture);
    const auto memory = step.overwrite(into.memory);
    const auto normalised = step.scratch<float>(images.count * shape_.size());
    const ForwardFft forward(step, shape_, images.count);
    step.begin();
    const auto arrays = into.at(memory.get());
    normalise(step.executor(), operand.pixels(), images.count, shape_, normalised.get(), arrays.best);
    forward(normalised.get(), arrays.spectra);
    if constexpr (has_cuda) {
      if (screen_) screen_->pack(step.executor(), arrays.spectra, images.count, arrays.extra);
    }
  }

  void compare(const PreparedRange& images, const PreparedRange& references) const override {
    if constexpr (has_cuda) {
      if (screen_) return compare_screened(context_, *screen_, options_.max_shift, images, references);
    }
    Step step(context_);
    const auto image_memory = step.modify(images.block.memory);
    const auto reference_memory = step.read(references.block.memory);
    const ShiftSearch shifts(step, shape_, options_.max_shift, images.count * references.count);
    step.begin();
    const auto own = images.block.at(image_memory.get(), images.first);
    const auto others = references.block.at(reference_memory.get(), references.first);
    const auto count = static_cast<int>(references.count);
    const Summit* summits = shifts.run({own.spectra, others.spectra, count});
    keep_best(step.executor(), summits, own.best, images.count, others.best, references);
  }

  void refine(const Prepared& images, const Prepared& references) const override {
    refine_shifts(context_, {shape_, options_.max_shift}, images, references);
  }

 private:
  Context& context_;
  Shape shape_;
  std::int64_t references_;
  const MatchOptions& options_;
  std::optional<Screen> screen_;
};

void require_searchable(std::string_view operation, const Stack& images, const Stack& references,
                        const MatchOptions& options) {
  require_real(operation, images);
  require_real(operation, references);
  require_shift_limit(operation, options.max_shift);
}

}  // namespace
}  // namespace detail

std::vector<Match> ccf_peaks(Context& context, const Stack& images, const Stack& references,
                             const MatchOptions& options) {
  using namespace detail;
  require_searchable("ccf_peaks", images, references, options);
  if (options.phase || options.linear) return conditioned_search(context, images, references, options);
  const ByShift comparison(context, images.shape(), references.size(), options);
  return search(context, images, references, comparison, options.progress);
}

Match ccf_peaks(Context& context, const Image& image, const Stack& references, const MatchOptions& options) {
  return ccf_peaks(context, Stack(image), references, options).front();
}

ScoreMatrix ccf_matrix(Context& context, const Stack& images, const Stack& references,
                       const MatchOptions& options) {
  using namespace detail;
  require_searchable("ccf_matrix", images, references, options);
  ScoreMatrix matrix;
  matrix.references = references.size();
  matrix.scores.assign(images.size() * references.size(), std::numeric_limits<float>::quiet_NaN());
  matrix.matches = conditioned_search(context, images, references, options, matrix.scores);
  return matrix;
}

}  // namespace imgcache
