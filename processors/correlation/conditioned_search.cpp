#include "correlation/conditioned_search.hpp"

#include <algorithm>

#include "correlation/conditioning.hpp"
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
        bytes_to_prepare_(ConditionedOperand::bytes_per_image(images, conditioning_)),
        scores_(scores),
        row_length_(row_length) {}

  Prepared::Sizes sizes() const override {
    return {stored_shape(conditioning_.padded, Domain::fourier).size()};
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
    operand.write(reinterpret_cast<float*>(arrays.spectra), arrays.best);
  }

  void compare(const PreparedRange& images, const PreparedRange& references) const override {
    Step step(context_);
    const auto image_memory = step.modify(images.block.memory);
    const auto reference_memory = step.read(references.block.memory);
    const std::int64_t pairs = images.count * references.count;
    const ShiftSearch shifts(step, conditioning_.padded, options_.max_shift, pairs);
    step.begin();
    const auto own = images.block.at(image_memory.get(), images.first);
    const auto others = references.block.at(reference_memory.get(), references.first);
    const auto count = static_cast<int>(references.count);
    const Summit* summits = shifts.run({own.spectra, others.spectra, count});
    keep_best(step.executor(), summits, own.best, images.count, others.best, references);
    if (scores_.empty()) return;
    record(
        step.download(summits, pairs), step.download(own.best, images.count),
        step.download(others.best, references.count),
        (images.block.position + images.first) * row_length_ + references.block.position + references.first);
  }

 private:
  /// `corner` is where the first pair's score belongs.
  void record(std::span<const Summit> summits, std::span<const Best> images, std::span<const Best> references,
              std::size_t corner) const {
    for (std::size_t row = 0; row < images.size(); ++row) {
      for (std::size_t column = 0; column < references.size(); ++column) {
        if (images[row].status != Status::ok || references[column].status != Status::ok) continue;
        scores_[corner + row * row_length_ + column] =
            std::clamp(summits[row * references.size() + column].value, -1.0F, 1.0F);
      }
    }
  }

  Context& context_;
  const MatchOptions& options_;
  Conditioning conditioning_;
  std::int64_t bytes_to_prepare_;
  std::span<float> scores_;
  std::int64_t row_length_;
};

}  // namespace

std::vector<Best> conditioned_search(Context& context, const Stack& images, const Stack& references,
                                     const MatchOptions& options, std::span<float> scores) {
  const ByConditionedShift comparison(context, images, options, scores, references.size());
  return search(context, images, references, comparison, options.progress);
}

}  // namespace imgcache::detail
