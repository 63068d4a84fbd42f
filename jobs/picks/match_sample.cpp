#include "picks/match_sample.hpp"

#include <cmath>
#include <imgcache/core/interruption.hpp>
#include <imgcache/processors/match.hpp>
#include <sstream>

#include "batch/fingerprints.hpp"

namespace imgcache::jobs {
namespace {

using SamplePlaces = std::vector<std::int64_t>;

/// Throws FileError for an image that cannot be searched at all.
bool shows_anything(const Micrograph& source, MicrographImages& images) {
  const std::vector<float> pixels = images.open(source).image.to_vector();
  if (!std::ranges::all_of(pixels, [](float pixel) { return std::isfinite(pixel); }))
    throw FileError(source.name(), "has pixels that are not finite");
  return std::ranges::adjacent_find(pixels, std::not_equal_to()) != pixels.end();
}

SamplePlaces usable_near(const SamplePlaces& wanted, const std::vector<Micrograph>& items,
                         MicrographImages& images) {
  SamplePlaces usable;
  std::optional<std::int64_t> blank;
  std::exception_ptr failure;
  const auto add_first_of = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t place = first; place < last; ++place) {
      Interruption::check();
      try {
        if (shows_anything(items[place], images)) return usable.push_back(place);
        blank = blank.value_or(place);
      } catch (const FileError&) {
        if (!failure) failure = std::current_exception();
      }
    }
  };
  for (std::size_t i = 0; i < wanted.size(); ++i)
    add_first_of(wanted[i], i + 1 < wanted.size() ? wanted[i + 1] : std::ssize(items));
  if (usable.empty()) add_first_of(0, wanted.at(0));
  if (usable.empty() && !blank) std::rethrow_exception(failure);
  return usable.empty() ? SamplePlaces{*blank} : usable;
}

/// None if one has changed or gone.
SamplePlaces places_of(const JournalEntry& earlier, const std::vector<JournalEntry>& entries) {
  SamplePlaces places;
  std::istringstream members(earlier.content);
  for (std::string fingerprint; members >> fingerprint;) {
    const auto found = std::ranges::find(entries, fingerprint, &JournalEntry::fingerprint);
    if (found == entries.end()) return {};
    places.push_back(found - entries.begin());
  }
  return places;
}

}  // namespace

MatchSample MatchSample::choose(const std::vector<Micrograph>& items,
                                const std::vector<JournalEntry>& entries, MicrographImages& images,
                                const JournalEntry* earlier) {
  const SamplePlaces wanted = match_sample(std::ssize(items));
  MatchSample sample{.entry = {.values = {static_cast<double>(wanted.size())}}};
  SamplePlaces places;
  if (earlier != nullptr && earlier->values >= sample.entry.values) places = places_of(*earlier, entries);
  if (places.empty()) {
    places = usable_near(wanted, items, images);
  } else {
    sample.set_contrast_is_assumed(MatchSample{.entry = *earlier}.contrast_is_assumed());
  }
  for (const std::int64_t place : places) {
    sample.sources.push_back(items[place]);
    sample.entry.content += entries[place].fingerprint + ' ';
  }
  sample.entry.fingerprint = digest(sample.entry.content);
  return sample;
}

}  // namespace imgcache::jobs
