#include "pick/evidence.hpp"

#include <cmath>

#include "pick/echoes.hpp"
#include "pick/grid.hpp"

namespace imgcache::detail {
namespace {

/// For each of the best `own`, how many of `others` score as well.
std::vector<double> rivals_of(const std::vector<Summit>& own, const std::vector<Summit>& others) {
  std::vector<double> rivals;
  std::size_t count = 0;
  for (const Summit& summit : own) {
    while (count < others.size() && others[count].score >= summit.score) ++count;
    rivals.push_back(static_cast<double>(count));
  }
  return rivals;
}

}  // namespace

void Evidence::add(const std::vector<Summit>& dark, const std::vector<Summit>& bright, double diameter,
                   double sites, double noise_top) {
  // Around a strong object, peaks of either contrast say nothing of noise.
  const auto merge = [&](std::vector<Summit>& all, const std::vector<Summit>& own,
                         const std::vector<Summit>& others) {
    std::vector<Summit> more = own;
    drop_echoes(more, own, 1.4 * noise_top, 1.5 * diameter, [](double /*distance*/) { return 0.75; });
    drop_echoes(more, others, 1.4 * noise_top, 1.5 * diameter, [](double /*distance*/) { return 1.0; });
    const auto middle = all.insert(all.end(), more.begin(), more.end());
    std::ranges::inplace_merge(all, middle, std::greater(), &Summit::score);
  };
  merge(dark_, dark, bright);
  merge(bright_, bright, dark);
  sites_ += sites;
  noise_top_ = std::max(noise_top_, noise_top);
  ++images_;
}

Evidence::Excess Evidence::excess(int sign) const {
  const std::vector<Summit>& own = side(sign);
  const std::vector<Summit>& others = side(-sign);
  const std::vector<double> rivals = rivals_of(own, others);
  // Further down the wrong contrast has more, as objects take the room of the right one's noise.
  const double counted = 0.3 * static_cast<double>(own.size() + others.size());
  Excess excess;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const auto count = static_cast<double>(i + 1);
    if (count + rivals[i] > counted && own[i].score < noise_top_) break;
    // A trace of the background gives one contrast some more, so it takes half as many again to count.
    excess.significance =
        std::max(excess.significance, (count - 1.5 * rivals[i]) / std::sqrt(count + 2.25 * rivals[i]));
    excess.objects = std::max(excess.objects, static_cast<std::int64_t>(count - rivals[i]));
  }
  excess.outstanding =
      !own.empty() &&
      own.front().score > std::max(noise_top_, others.empty() ? 0 : 1.15 * others.front().score);
  return excess;
}

int Evidence::sign() const {
  const Excess dark = excess(-1);
  const Excess bright = excess(1);
  if (std::max(dark.significance, bright.significance) >= least_significance)
    return dark.significance > bright.significance ? -1 : 1;
  return dark.outstanding ? -1 : bright.outstanding ? 1 : 0;
}

double Evidence::threshold(int sign) const {
  const std::vector<Summit>& own = side(sign);
  const Excess found = excess(sign);
  if (found.significance < least_significance && !found.outstanding) return noise_top_;
  const std::vector<double> rivals = rivals_of(own, side(-sign));
  const auto objects = static_cast<double>(found.objects);

  // A careful choice takes peaks while they are more likely objects than noise.
  std::size_t careful = 1;
  std::optional<double> overlap;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const auto count = static_cast<double>(i + 1);
    if (count - 2 * rivals[i] > static_cast<double>(careful) - 2 * rivals[careful - 1]) careful = i + 1;
    if (!overlap && count - rivals[i] >= 0.8 * objects) overlap = rivals[i] / objects;
  }
  if (found.significance < least_significance) {
    // Too few to count on: noise has a handful more of either contrast by chance.
    while (careful > 1 && own[careful - 1].score < 0.85 * noise_top_) --careful;
  }
  // The excess misses the objects that score no better than noise. They are the more, the more the two
  // overlap, and in a crowd they are most of what lies a little lower.
  const double crowding = std::min(objects / sites_ / 0.12, 1.0);
  const double all = found.significance < least_significance
                         ? 0
                         : objects * (1 + 4 * crowding * std::sqrt(overlap.value_or(0)));
  std::size_t taken = careful;
  while (taken < own.size() && static_cast<double>(taken + 1) <= all &&
         static_cast<double>(taken) > rivals[taken])
    ++taken;

  // Strong objects have no fellows down in the noise.
  if (const double typical = own[careful / 2].score; typical > 4 * noise_top_) {
    while (own[taken - 1].score < std::clamp(0.25 * typical, noise_top_, 1.5 * noise_top_)) --taken;
  }

  // Other images have fainter objects than these few, so any gap below them is theirs.
  const double last = own[taken - 1].score;
  const double next = taken < own.size() ? own[taken].score : 0;
  const double above_noise = std::max({noise_top_, next + gap_share_ * (last - next)});
  return last > above_noise ? above_noise : (last + std::max(next, 0.9 * last)) / 2;
}

float Evidence::object_height(int sign) const {
  const double least = threshold(sign);
  std::vector<float> heights;
  for (const Summit& summit : side(sign)) {
    if (summit.score >= least) heights.push_back(summit.height);
  }
  return std::max(quantile_of(std::move(heights), 0.5), 0.0F);
}

}  // namespace imgcache::detail
