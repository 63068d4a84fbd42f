#pragma once

#include <cstdint>
#include <functional>
#include <imgcache/core/header.hpp>
#include <map>
#include <memory>
#include <vector>

namespace imgcache::detail {

/// The headers of some images, each made when it is asked for. It keeps no pixels alive, and never changes.
class HeaderSource {
 public:
  using Read = std::function<Header(std::int64_t position)>;
  using Find = std::function<const Header*(std::int64_t position)>;
  /// Whether the pixel size, the CTF or the offset may differ between the images.
  enum class Optics { vary, same };

  /// Empty headers.
  HeaderSource() = default;
  explicit HeaderSource(Read read, Optics optics = Optics::vary)
      : read_(std::make_shared<Read>(std::move(read))), optics_(optics) {}
  /// One for all.
  explicit HeaderSource(Header header);

  /// The parts are by their first positions.
  static HeaderSource joined(std::map<std::int64_t, HeaderSource> parts, std::int64_t count);

  Header operator()(std::int64_t position) const { return read_ ? (*read_)(first_ + position) : Header(); }
  /// Gives `look(header)`, without a copy of one that is stored.
  template <class Look>
  auto look_at(std::int64_t position, const Look& look) const {
    const Header* const stored = stored_ ? (*stored_)(first_ + position) : nullptr;
    return stored != nullptr ? look(*stored) : look((*this)(position));
  }
  explicit operator bool() const { return read_ != nullptr; }
  bool optics_vary() const { return optics_ == Optics::vary; }

  HeaderSource from(std::int64_t first) const;
  HeaderSource at(const std::vector<std::int64_t>& positions) const;
  /// `count` headers that `read(this source, position)` makes. `optics` says whether that makes them differ.
  HeaderSource changed(std::int64_t count, Optics optics,
                       std::function<Header(const HeaderSource&, std::int64_t)> read) const;
  /// `count` headers, of which `stored` owns some. It gives null for those of this source.
  HeaderSource overlaid(std::int64_t count, Find stored) const;

 private:
  /// For one that reads through `depth` others. A loop of operations must not leave a chain that overflows
  /// the call stack, so at some depth the headers are made at once.
  HeaderSource above(int depth, std::int64_t count) &&;

  std::shared_ptr<const Read> read_;
  std::shared_ptr<const Find> stored_;
  std::int64_t first_ = 0;
  Optics optics_ = Optics::same;
  int depth_ = 0;
};

}  // namespace imgcache::detail
