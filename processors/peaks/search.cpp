#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/peaks.hpp>
#include <limits>
#include <span>

#include "correlation/conditioning.hpp"
#include "image/batches.hpp"
#include "image/require.hpp"
#include "peaks/refinement.hpp"
#include "peaks/screened_search.hpp"
#include "peaks/shift_search.hpp"

namespace imgcache {
namespace detail {
namespace {

constexpr bool has_cuda = IMGCACHE_HAS_CUDA;

/// Finds each image's best reference and shift, for any options.
class PeakSearch {
 public:
  /// Unless `scores` is empty, it has a row for each image, and gets the score of each pair that has one.
  PeakSearch(Context& context, const Stack& images, const Stack& references, const MatchOptions& options,
             std::span<float> scores = {})
      : context_(context),
        images_(images),
        references_(references),
        options_(options),
        conditioning_(Conditioning::for_search(images.shape(), options)),
        overlapping_(options.linear && !options.phase ? std::optional(images.shape()) : std::nullopt),
        scores_(scores) {
    constexpr std::int64_t fewest_to_screen = 8;
    if constexpr (has_cuda) {
      if (!options.exact && scores.empty() && references.size() >= fewest_to_screen)
        screen_ =
            Screen::create(state_of(context).executor.device(), conditioning_.padded, options.max_shift);
    }
  }

  std::vector<Match> run() {
    // References that were prepared before the budget shrank may be in blocks that no longer fit.
    BudgetPlan().run(
        context_, [&] { prepare_references(); },
        [&] { prepare_all(images_, [&](const Prepared& block) { search(block); }); });
    return std::move(matches_);
  }

 private:
  Prepared::Sizes sizes() const {
    const std::int64_t spectrum = stored_shape(conditioning_.padded, Domain::fourier).size();
    return {spectrum,
            options_.phase ? spectrum
            : overlapping_ ? 2 * overlapping_->size()
                           : 0,
            screen_ ? screen_->packed_bytes() / bytes_of<float>(1) : 0};
  }

  std::int64_t bytes_per_pair() const {
    const std::int64_t bytes =
        ShiftSearch::bytes_per_pair(context_, conditioning_.padded, options_.max_shift);
    // After the screen, an image has one pair at a time.
    return screen_ ? bytes / std::min<std::int64_t>(references_.size(), 256) +
                         bytes_of<float>(screen_->parts() + 1)
                   : bytes;
  }

  void prepare_all(const Stack& stack, const std::function<void(const Prepared&)>& use) const {
    const std::int64_t bytes =
        std::max(ConditionedOperand::bytes_per_image(stack, conditioning_), 2 * sizes().bytes());
    for_each_batch(context_, stack, nullptr, batch_limit(context_, bytes), [&](const Batch& batch) {
      const Prepared block(context_, batch.position, batch.images.count, sizes());
      prepare(batch.images, block);
      use(block);
    });
  }

  void prepare(const Piece& images, const Prepared& into) const {
    Step step(context_);
    const ConditionedOperand operand(step, images, conditioning_, Domain::fourier, options_.texture);
    const auto memory = step.overwrite(into.memory);
    step.begin();
    const auto arrays = into.at(memory.get());
    operand.write(reinterpret_cast<float*>(arrays.spectra),
                  options_.phase ? reinterpret_cast<Complex*>(arrays.extra) : nullptr);
    start_best(step.executor(), operand.levels(), images.count, arrays.best);
    if (overlapping_) {
      write_running_sums(step.executor(), operand.padded(), *overlapping_,
                         static_cast<float>(1 / conditioning_.norm), images.count, arrays.extra);
    }
    if constexpr (has_cuda) {
      if (screen_) screen_->pack(step.executor(), arrays.spectra, images.count, arrays.packed);
    }
  }

  void prepare_references() {
    reference_blocks_.clear();
    prepare_all(references_, [&](const Prepared& block) {
      if (std::ranges::count(read_matches(context_, block), Status::ok, &Match::status) > 0)
        reference_blocks_.push_back(block);
    });
    if (!reference_blocks_.empty()) return;
    throw InvalidArgument(references_.empty() ? "there are no references"
                                              : "every reference is blank or not finite");
  }

  void search(const Prepared& block) {
    const std::int64_t pair_limit = batch_limit(context_, bytes_per_pair());
    for (const Prepared& references : reference_blocks_) {
      in_batches(
          context_, references.count, pair_limit, [&](std::int64_t first_reference, std::int64_t some) {
            in_batches(context_, block.count, pair_limit / some, [&](std::int64_t first, std::int64_t count) {
              compare({block, first, count}, {references, first_reference, some});
              if (options_.progress) options_.progress(block.position);  // a chance to stop
            });
          });
      // Now, as a later block may push this one out of the cache.
      in_batches(context_, 1, 1, [&](std::int64_t, std::int64_t) {
        refine_shifts(context_, {conditioning_.padded, options_.max_shift, overlapping_, options_.phase},
                      block, references);
      });
    }
    matches_.resize(block.position);
    std::vector<Match> found = read_matches(context_, block);
    if (matches_.empty()) {
      matches_ = std::move(found);
    } else {
      matches_.insert(matches_.end(), found.begin(), found.end());
    }
    if (options_.progress) options_.progress(block.position + block.count);
  }

  /// Improves the images' Best.
  void compare(const PreparedRange& images, const PreparedRange& references) const {
    if constexpr (has_cuda) {
      if (screen_) return compare_screened(context_, *screen_, options_.max_shift, images, references);
    }
    Step step(context_);
    const auto image_memory = step.modify(images.block.memory);
    const auto reference_memory = step.read(references.block.memory);
    const std::int64_t pairs = images.count * references.count;
    const ShiftSearch shifts(step, conditioning_.padded, options_.max_shift, pairs);
    const auto scores = step.scratch<float>(scores_.empty() ? 0 : pairs);
    step.begin();
    const auto own = images.block.at(image_memory.get(), images.first);
    const auto others = references.block.at(reference_memory.get(), references.first);
    const Maximum* maxima = shifts.run({own.spectra, others.spectra, static_cast<int>(references.count)});
    keep_best(step.executor(), maxima, own.best, images.count, others.best, references);
    if (scores_.empty()) return;
    write_scores(step.executor(), maxima, own.best, images.count, others.best, references.count,
                 scores.get());
    const std::vector<float> found = step.download(scores.get(), pairs);
    const std::int64_t row_length = references_.size();
    const std::int64_t corner =
        (images.block.position + images.first) * row_length + references.block.position + references.first;
    for (std::int64_t row = 0; row < images.count; ++row)
      std::copy_n(&found[row * references.count], references.count, &scores_[corner + row * row_length]);
  }

  Context& context_;
  const Stack& images_;
  const Stack& references_;
  const MatchOptions& options_;
  Conditioning conditioning_;
  /// The box, if its overlap sets the scale of the maps. Whitening spreads an image over its padding.
  std::optional<Shape> overlapping_;
  std::span<float> scores_;
  std::optional<Screen> screen_;
  std::vector<Prepared> reference_blocks_;
  std::vector<Match> matches_;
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
  return PeakSearch(context, images, references, options).run();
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
  matrix.matches = PeakSearch(context, images, references, options, matrix.scores).run();
  return matrix;
}

}  // namespace imgcache
