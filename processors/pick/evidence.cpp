#include "pick/evidence.hpp"

#include <cmath>
#include <span>

#include "pick/echoes.hpp"
#include "pick/grid.hpp"

namespace imgcache::detail {
namespace {

/// As a share of what noise reaches. Lower peaks are rounding errors, or lie where nothing is.
constexpr double least_share = 0.1;

/// For each of the best `own`, how many of `others` score as well.
std::vector<double> rivals_of(std::span<const Summit> own, std::span<const Summit> others) {
  std::vector<double> rivals;
  std::size_t count = 0;
  for (const Summit& summit : own) {
    while (count < others.size() && others[count].score >= summit.score) ++count;
    rivals.push_back(static_cast<double>(count));
  }
  return rivals;
}

std::size_t count_from(std::span<const Summit> summits, double least) {
  return std::ranges::count_if(summits, [&](const Summit& summit) { return summit.score >= least; });
}

Evidence::Excess excess_over(std::span<const Summit> own, std::span<const Summit> others, double noise_top) {
  const std::vector<double> rivals = rivals_of(own, others);
  // Further down the wrong contrast has more, as objects take the room of the right one's noise.
  const double counted = 0.3 * static_cast<double>(own.size() + others.size());
  Evidence::Excess excess;
  for (std::size_t i = 0; i < own.size() && own[i].score >= least_share * noise_top; ++i) {
    const auto count = static_cast<double>(i + 1);
    if (count + rivals[i] > counted && own[i].score < noise_top) break;
    // A trace of the background gives one contrast some more, so it takes half as many again to count.
    excess.significance =
        std::max(excess.significance, (count - 1.5 * rivals[i]) / std::sqrt(count + 2.25 * rivals[i]));
    excess.objects = std::max(excess.objects, static_cast<std::int64_t>(count - rivals[i]));
  }
  return excess;
}

double best_of(std::span<const Summit> summits) { return summits.empty() ? 0 : summits.front().score; }

/// Around a strong object, peaks of either contrast say nothing of noise.
std::vector<Summit> without_echoes(const std::vector<Summit>& own, const std::vector<Summit>& others,
                                   double diameter, double noise_top) {
  std::vector<Summit> kept = own;
  drop_echoes(kept, own, 1.4 * noise_top, 1.5 * diameter, [](const auto&...) { return 0.75; });
  drop_echoes(kept, others, 1.4 * noise_top, 1.5 * diameter, [](const auto&...) { return 1.0; });
  return kept;
}

/// Where objects outweigh the noise, the skew is theirs, and a scramble scores unlike most of the image.
bool describes(const Evidence::SkewedNoise& noise, std::span<const Summit> favoured,
               std::span<const Summit> opposite) {
  const std::size_t count =
      std::min({favoured.size(), opposite.size(), noise.favoured.size(), noise.opposite.size()});
  return count > 0 && favoured[count / 4].score < 1.3 * std::max(noise.favoured[count / 4].score, 2.0) &&
         opposite[count / 10].score > 0.75 * noise.opposite[count / 10].score;
}

void merge_summits(std::vector<Summit>& all, const std::vector<Summit>& more) {
  const auto middle = all.insert(all.end(), more.begin(), more.end());
  std::ranges::inplace_merge(all, middle, std::greater(), &Summit::score);
}

}  // namespace

void Evidence::Side::add(const std::vector<Summit>& more_own, const std::vector<Summit>& more_others,
                         double top) {
  merge_summits(own, more_own);
  merge_summits(others, more_others);
  noise_top = std::max(noise_top, top);
}

void Evidence::add(const std::vector<Summit>& dark, const std::vector<Summit>& bright, double diameter,
                   double sites, double noise_top, const std::optional<SkewedNoise>& skewed) {
  const std::vector<Summit> kept[] = {without_echoes(dark, bright, diameter, noise_top),
                                      without_echoes(bright, dark, diameter, noise_top)};
  for (const int sign : {-1, 1}) {
    const std::vector<Summit>& own = sign < 0 ? dark : bright;
    const std::vector<Summit>& opposite = sign < 0 ? bright : dark;
    Side& to = sign < 0 ? dark_ : bright_;
    if (skewed && skewed->sign == sign && describes(*skewed, own, opposite)) {
      const double top = std::max(noise_top, best_of(skewed->favoured));
      to.add(without_echoes(own, opposite, diameter, top), skewed->favoured, top);
    } else {
      to.add(kept[sign > 0], kept[sign < 0], noise_top);
    }
  }
  sites_ += sites;
  ++images_;
}

Evidence::Excess Evidence::excess(int sign) const {
  const auto& [own, others, noise_top] = side(sign);
  return excess_over(own, others, noise_top);
}

bool Evidence::has_many(int sign) const {
  // Once in a hundred samples or so, noise has nine more of one contrast at its top.
  return excess(sign).significance >= (best_of(side(sign).own) > side(sign).noise_top ? 3 : 3.5);
}

bool Evidence::has_outstanding(int sign) const {
  const auto& [own, others, noise_top] = side(sign);
  return best_of(own) > std::max(scale_.beyond_chance * noise_top, 1.15 * best_of(others));
}

bool Evidence::has_faint(int sign) const {
  if (!has_many(sign)) return false;
  const auto& [own, others, noise_top] = side(sign);
  const std::size_t clear = count_from(own, noise_top);
  // Objects just above the noise are likely to have fellows in it, and those far above are not.
  const bool is_apart = clear > 0 && own[clear / 2].score > 2 * noise_top;
  return excess_over(std::span(own).subspan(clear), std::span(others).subspan(count_from(others, noise_top)),
                     noise_top)
             .significance >= (is_apart ? 4 : 2.5);
}

int Evidence::sign() const {
  const int stronger = excess(-1).significance > excess(1).significance ? -1 : 1;
  if (has_many(stronger)) return stronger;
  return has_outstanding(-1) ? -1 : has_outstanding(1) ? 1 : 0;
}

int Evidence::overwhelming_sign() const {
  for (const int sign : {-1, 1}) {
    const Side& other = side(-sign);
    if (has_many(sign) &&
        side(sign).own[excess(sign).objects / 2].score > 4 * std::max(other.noise_top, best_of(other.own)))
      return sign;
  }
  return 0;
}

double Evidence::threshold(int sign) const {
  const auto& [own, others, noise_top] = side(sign);
  if (!has_many(sign) && !has_outstanding(sign)) return noise_top;
  const bool faint = has_faint(sign);
  // A crowd counts towards the noise and lowers all scores, which the wrong contrast then shows.
  const double lowest = std::clamp(1.6 * best_of(others) / noise_top, 0.5, 0.85);
  const bool is_lowered = has_many(sign) && lowest < 0.85;
  const std::size_t candidates = count_from(own, (faint        ? least_share
                                                  : is_lowered ? lowest
                                                               : 0.85) *
                                                     noise_top);
  if (candidates == 0) return noise_top;
  const std::vector<double> rivals = rivals_of(own, others);
  const auto objects = static_cast<double>(excess(sign).objects);

  // A careful choice takes peaks while they are more likely objects than noise.
  std::size_t careful = 1;
  std::optional<double> overlap;
  for (std::size_t i = 0; i < candidates; ++i) {
    const auto count = static_cast<double>(i + 1);
    if (count - 2 * rivals[i] > static_cast<double>(careful) - 2 * rivals[careful - 1]) careful = i + 1;
    if (!overlap && count - rivals[i] >= 0.8 * objects) overlap = rivals[i] / objects;
  }
  // The excess misses the objects that score no better than noise. They are the more, the more the two
  // overlap, and in a crowd they are most of what lies a little lower.
  const double crowding = std::min(objects / sites_ / 0.12, 1.0);
  const double all = faint ? objects * (1 + 4 * crowding * std::sqrt(overlap.value_or(0))) : 0;
  std::size_t taken = careful;
  while (taken<candidates&& static_cast<double>(taken + 1) <= all&& static_cast<double>(taken)> rivals[taken])
    ++taken;

  // Strong objects have no fellows down in the noise.
  if (const double typical = own[careful / 2].score; typical > (faint || is_lowered ? 4 : 2) * noise_top) {
    const double least = std::clamp((faint ? 0.25 : 0.4) * typical, noise_top, 1.5 * noise_top);
    taken = std::min(taken, count_from(own, least));
  }

  // Other images have fainter objects than these few, so any gap below them is theirs.
  const double last = own[taken - 1].score;
  const double next = taken < own.size() ? own[taken].score : 0;
  const double above_noise = std::max({noise_top, next + scale_.gap_share * (last - next)});
  return last > above_noise ? above_noise : (last + std::max(next, 0.9 * last)) / 2;
}

float Evidence::object_height(int sign) const {
  const double least = threshold(sign);
  std::vector<float> heights;
  for (const Summit& summit : side(sign).own) {
    if (summit.score >= least) heights.push_back(summit.height);
  }
  return std::max(quantile_of(std::move(heights), 0.5), 0.0F);
}

}  // namespace imgcache::detail
