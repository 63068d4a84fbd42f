#include "image/header_source.hpp"

#include <algorithm>

namespace imgcache::detail {

HeaderSource::HeaderSource(Header header) {
  if (header.empty()) return;
  read_ = std::make_shared<Read>([one = std::move(header)](std::int64_t /*position*/) { return one; });
}

HeaderSource HeaderSource::joined(std::map<std::int64_t, HeaderSource> parts, std::int64_t count) {
  if (parts.size() == 1) return parts.begin()->second;
  if (std::ranges::none_of(parts, [](const auto& part) { return static_cast<bool>(part.second); })) return {};
  int depth = 0;
  for (const auto& [first, part] : parts) depth = std::max(depth, part.depth_);
  HeaderSource whole([all = std::move(parts)](std::int64_t position) {
    const auto& [first, part] = *std::prev(all.upper_bound(position));
    return part(position - first);
  });
  return std::move(whole).above(depth, count);
}

HeaderSource HeaderSource::from(std::int64_t first) const {
  HeaderSource rest = *this;
  rest.first_ += first;
  return rest;
}

HeaderSource HeaderSource::at(const std::vector<std::int64_t>& positions) const {
  if (!read_) return {};
  return changed(
      std::ssize(positions), Optics::same,
      [positions](const HeaderSource& all, std::int64_t position) { return all(positions[position]); });
}

HeaderSource HeaderSource::changed(std::int64_t count, Optics optics,
                                   std::function<Header(const HeaderSource&, std::int64_t)> read) const {
  return HeaderSource([source = *this,
                       read = std::move(read)](std::int64_t position) { return read(source, position); },
                      optics_vary() ? Optics::vary : optics)
      .above(depth_, count);
}

HeaderSource HeaderSource::overlaid(std::int64_t count, Find stored) const {
  const auto find = std::make_shared<const Find>(std::move(stored));
  HeaderSource result =
      changed(count, Optics::vary, [find](const HeaderSource& below, std::int64_t position) {
        const Header* const header = (*find)(position);
        return header != nullptr ? *header : below(position);
      });
  result.stored_ = find;
  return result;
}

HeaderSource HeaderSource::above(int depth, std::int64_t count) && {
  constexpr int deepest = 100;
  depth_ = depth + 1;
  if (depth_ < deepest) return std::move(*this);
  std::vector<Header> headers;
  headers.reserve(count);
  for (std::int64_t position = 0; position < count; ++position) headers.push_back((*this)(position));
  return HeaderSource([all = std::move(headers)](std::int64_t position) { return all[position]; }, optics_);
}

}  // namespace imgcache::detail
