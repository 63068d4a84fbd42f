#include "correlation/conditioned_search.hpp"

#include <algorithm>

#include "correlation/conditioning.hpp"
#include "correlation/refinement.hpp"
#include "correlation/shift_search.hpp"

namespace imgcache::detail {
namespace {

class ByConditionedShift : public Comparison {
 public:
  ByConditionedShift(Context& context, const Stack& images, const MatchOptions& options,
                     std::span<float> scores, std::int64_t row_length)
      : context_(context),
        options_(options),
        conditioning_(Conditioning::for_search(images.shape(), options)),
        overlapping_(options.linear && !options.phase ? std::optional(images.shape()) : std::nullopt),
        bytes_to_prepare_(ConditionedOperand::bytes_per_image(images, conditioning_)),
        scores_(scores),
        row_length_(row_length) {}

  Prepared::Sizes sizes() const override {
    const std::int64_t spectrum = stored_shape(conditioning_.padded, Domain::fourier).size();
    return {spectrum, options_.phase ? spectrum : overlapping_ ? 2 * overlapping_->size() : 0};
  }
  std::int64_t bytes_to_prepare() const override { return bytes_to_prepare_; }
  std::int64_t bytes_to_compare() const override {
    return ShiftSearch::bytes_per_pair(context_, conditioning_.padded, options_.max_shift);
  }

  void prepare(const Piece& images, const Prepared& into) const override {
    Step step(context_);
    const ConditionedOperand operand(step, images, conditioning_, Domain::fourier, options_.texture);
    const auto memory = step.overwrite(into.memory);
    step.begin();
    const auto arrays = into.at(memory.get());
    operand.write(reinterpret_cast<float*>(arrays.spectra), arrays.best,
                  options_.phase ? reinterpret_cast<Complex*>(arrays.extra) : nullptr);
    if (!overlapping_) return;
    write_running_sums(step.executor(), operand.padded(), *overlapping_,
                       static_cast<float>(1 / conditioning_.norm), images.count, arrays.extra);
  }

  void compare(const PreparedRange& images, const PreparedRange& references) const override {
    Step step(context_);
    const auto image_memory = step.modify(images.block.memory);
    const auto reference_memory = step.read(references.block.memory);
    const std::int64_t pairs = images.count * references.count;
    const ShiftSearch shifts(step, conditioning_.padded, options_.max_shift, pairs);
    const auto scores = step.scratch<float>(scores_.empty() ? 0 : pairs);
    step.begin();
    const auto own = images.block.at(image_memory.get(), images.first);
    const auto others = references.block.at(reference_memory.get(), references.first);
    const auto count = static_cast<int>(references.count);
    const Summit* summits = shifts.run({own.spectra, others.spectra, count});
    keep_best(step.executor(), summits, own.best, images.count, others.best, references);
    if (scores_.empty()) return;
    write_scores(step.executor(), summits, own.best, images.count, others.best, references.count,
                 scores.get());
    const std::vector<float> found = step.download(scores.get(), pairs);
    const std::int64_t corner =
        (images.block.position + images.first) * row_length_ + references.block.position + references.first;
    for (std::int64_t row = 0; row < images.count; ++row)
      std::copy_n(&found[row * references.count], references.count, &scores_[corner + row * row_length_]);
  }

  void refine(const Prepared& images, const Prepared& references) const override {
    refine_shifts(context_, {conditioning_.padded, options_.max_shift, overlapping_, options_.phase}, images,
                  references);
  }

 private:
  Context& context_;
  const MatchOptions& options_;
  Conditioning conditioning_;
  /// The box, if its overlap sets the scale of the maps. Whitening spreads an image over its padding.
  std::optional<Shape> overlapping_;
  std::int64_t bytes_to_prepare_;
  std::span<float> scores_;
  std::int64_t row_length_;
};

}  // namespace

std::vector<Match> conditioned_search(Context& context, const Stack& images, const Stack& references,
                                      const MatchOptions& options, std::span<float> scores) {
  const ByConditionedShift comparison(context, images, options, scores, references.size());
  return search(context, images, references, comparison, options.progress);
}

}  // namespace imgcache::detail
