#include "io/skipped_images.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace imgcache::detail {

void ImageRanges::add(std::int64_t number) {
  ++count_;
  if (!ranges_.empty() && ranges_.back().second + 1 == number) {
    ranges_.back().second = number;
  } else if (ranges_.size() < most_ranges) {
    ranges_.emplace_back(number, number);
  } else {
    ++others_;
  }
}

std::string ImageRanges::text() const {
  std::string text = count_ == 1 ? "image" : "images";
  for (const char* comma = ""; const auto& [first, last] : ranges_) {
    text += fmt::format("{} {}", std::exchange(comma, ","), first);
    if (last > first) text += fmt::format("-{}", last);
  }
  return others_ > 0 ? fmt::format("{} and {} more", text, others_) : text;
}

std::string describe_skipped(const std::string& cause, const ImageRanges& images, const std::string& whole) {
  return images.empty() ? cause + "; skipped, with no rows for its images"
                        : fmt::format("{}; skipped {} of {}", cause, images.text(), whole);
}

bool is_damage(const std::string& failure) {
  const auto is_cause = [&](int code) {
    return failure.find(std::generic_category().message(code)) != std::string::npos;
  };
  return !is_cause(EMFILE) && !is_cause(ENFILE) && !is_cause(ENOMEM);
}

}  // namespace imgcache::detail
