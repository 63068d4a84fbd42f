#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/processors/align.hpp>

#include <imgcache/core/periodic_check.hpp>
#include "align/rescale.hpp"
#include "align/scaled_search.hpp"
#include "cache/store.hpp"
#include "core/internals.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"

namespace imgcache {
namespace {

Stack checked(const Stack& references, const AlignOptions& options) {
  detail::require_real("align", references, 2, 2);
  detail::require_shift_limit("align", options.max_shift);
  if (references.empty()) throw InvalidArgument("there are no references");
  return references;
}

/// For a reporting: tells the progress what is done, although that may not have changed.
std::function<void()> repeating(const Progress& progress, const std::int64_t& done) {
  if (!progress) return {};
  return [&] { progress(done); };
}

void note_unusable(const Stack& references, const std::vector<Status>& statuses,
                   std::vector<std::string>& notes) {
  constexpr std::size_t most_named = 20;
  std::vector<std::int64_t> named;
  std::size_t count = 0;
  for (std::int64_t position = 0; position < references.size(); ++position) {
    if (statuses[position] != Status::ok && ++count <= most_named)
      named.push_back(references.index(position));
  }
  if (count == 0) return;
  notes.push_back(fmt::format("{} of {} references {} blank or not finite, and skipped: {}{}", count,
                              references.size(), count == 1 ? "is" : "are", fmt::join(named, ", "),
                              count > most_named ? ", ..." : ""));
}

}  // namespace

struct Aligner::State {
  State(Context& context, const Stack& particles, const Stack& references, const AlignOptions& options)
      : progress(options.progress),
        preprocessor("align", particles, options.preprocessing),
        search(context, preprocessor, detail::estimate_noise(context, particles, preprocessor), references,
               detail::fitting_magnifications(references, preprocessor, notes), options) {
    if (!preprocessor.pixel_size_is_given() && detail::Internals::state(particles)->mixes_pixel_sizes())
      note_mixed_sizes();
    note_unusable(references, search.statuses(), notes);
  }

  void note_mixed_sizes() {
    const std::string note = "the references are rescaled for particles whose pixel size is not the first's";
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }

  void run(const Stack& batch, std::int64_t top,
           const std::function<void(std::span<const Alignment>)>& take) {
    preprocessor.require_batch(batch);
    std::int64_t latest = 0;
    const PeriodicCheck reporting(repeating(progress, latest));
    const Progress report = [&](std::int64_t done) {
      latest = done;
      if (progress) progress(done);
    };
    search.run(batch, preprocessor.terms(batch), top, report, take);
    if (search.has_rescaled()) note_mixed_sizes();
  }

  Progress progress;
  std::vector<std::string> notes;
  detail::Preprocessor preprocessor;
  detail::ScaledSearch search;
};

Aligner::Aligner(Context& context, const Stack& particles, const Stack& references,
                 const AlignOptions& options) {
  const std::int64_t none = 0;
  const PeriodicCheck reporting(repeating(options.progress, none));
  state_ = std::make_unique<State>(context, particles, checked(references, options), options);
}
Aligner::Aligner(Aligner&&) noexcept = default;
Aligner& Aligner::operator=(Aligner&&) noexcept = default;
Aligner::~Aligner() = default;

const std::vector<std::string>& Aligner::notes() const { return state_->notes; }

std::vector<Alignment> Aligner::align(const Stack& batch) {
  std::vector<Alignment> alignments;
  alignments.reserve(batch.size());
  state_->run(batch, 1, [&](std::span<const Alignment> ranking) { alignments.push_back(ranking.front()); });
  return alignments;
}

std::vector<std::vector<Alignment>> Aligner::top(const Stack& batch, std::int64_t count) {
  if (count < 1) throw InvalidArgument(fmt::format("align cannot list the {} best references", count));
  std::vector<std::vector<Alignment>> rankings;
  rankings.reserve(batch.size());
  state_->run(batch, count, [&](std::span<const Alignment> ranking) {
    rankings.emplace_back(ranking.begin(), ranking.end());
  });
  return rankings;
}

std::vector<Alignment> align(Context& context, const Stack& particles, const Stack& references,
                             const AlignOptions& options) {
  Aligner aligner(context, particles, references, options);
  std::vector<Alignment> alignments = aligner.align(particles);
  detail::Store& store = *detail::Internals::state(particles)->store;
  store.defer([notes = aligner.notes()] { return notes; });
  store.tell_warnings();
  return alignments;
}

Alignment align(Context& context, const Image& particle, const Stack& references,
                const AlignOptions& options) {
  return align(context, Stack(particle), references, options).front();
}

}  // namespace imgcache
