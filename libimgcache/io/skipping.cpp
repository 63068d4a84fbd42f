#include "io/skipping.hpp"

#include <fmt/core.h>
#include <imgcache/core/error.hpp>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <system_error>

#include "io/file/file_stamp.hpp"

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

bool is_damage(const FileError& failure) { return !is_shortage(failure.code().value()); }

namespace {

class SkippingReader final : public Reader {
 public:
  SkippingReader(std::string path, std::shared_ptr<const Reader> file)
      : path_(std::move(path)), stamp_(split_file_name(path_)), file_(std::move(file)) {
    for (std::int64_t position = 0; position < info().count; ++position)
      present_ += file_->unreadable(position) ? 0 : 1;
    for (std::int64_t position = 0; position < info().count; ++position) {
      stand_in_ = header_of(position, &Reader::optics);
      if (!unreadable(position)) break;
    }
    require_an_image();
  }

  const FileInfo& info() const override { return file_->info(); }
  Header header(std::int64_t position) const override { return header_of(position, &Reader::header); }
  Header optics(std::int64_t position) const override { return header_of(position, &Reader::optics); }
  std::int64_t index(std::int64_t position) const override { return file_->index(position); }
  bool mixes_pixel_sizes() const override { return file_->mixes_pixel_sizes(); }
  std::vector<std::string> linked_files() const override { return file_->linked_files(); }
  std::optional<DatasetFacts> dataset() const override { return file_->dataset(); }

  PixelType type() const override { return file_->type(); }
  std::int64_t images_stored_together() const override { return file_->images_stored_together(); }

  void read(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    float* pixels = to.floats();
    const bool whole = !failure_of([&] { file_->read(first, count, pixels); });
    const std::int64_t size = info().shape.size();
    // One by one, so that which images are lost does not depend on which were read together.
    for (std::int64_t position = first; position < first + count; ++position, pixels += size) {
      if (!whole) attempt(position, [&] { file_->read(position, 1, pixels); });
      if (unreadable(position)) std::fill_n(pixels, size, std::numeric_limits<float>::quiet_NaN());
    }
    require_an_image();
  }

  std::optional<std::string> damage(std::int64_t position) const override {
    if (auto cause = file_->damage(position)) return cause;
    const std::lock_guard lock(mutex_);
    return damaged_.contains(position) ? std::optional(cause_) : std::nullopt;
  }

  std::vector<std::string> skipped_stacks() const override {
    std::map<std::string, ImageRanges> images;
    for (std::int64_t position = 0; position < info().count; ++position) {
      if (const auto cause = damage(position)) images[*cause].add(index(position));
    }
    std::vector<std::string> lines;
    lines.reserve(images.size());
    for (const auto& [cause, numbers] : images) lines.push_back(describe_skipped(cause, numbers, path_));
    return lines;
  }

 private:
  void require_an_image() const {
    std::unique_lock lock(mutex_);
    if (std::ssize(damaged_) < present_ || info().count == 0) return;
    lock.unlock();
    throw FileError(path_, "no image can be read: " + damage(0).value_or(""));
  }

  template <class Work>
  std::optional<std::string> failure_of(Work work) const {
    try {
      work();
      return std::nullopt;
    } catch (const FileError& error) {
      stamp_.verify();  // a change puts earlier results in doubt
      if (!is_damage(error)) throw;
      return error.what();
    }
  }

  template <class Work>
  void attempt(std::int64_t position, Work work) const {
    const auto failure = unreadable(position) ? std::nullopt : failure_of(work);
    if (!failure) return;
    const std::lock_guard lock(mutex_);
    // The lowest position's, so that it does not depend on the order of the threads.
    if (damaged_.empty() || position < *damaged_.begin()) cause_ = *failure;
    damaged_.insert(position);
  }

  Header header_of(std::int64_t position, Header (Reader::*get)(std::int64_t) const) const {
    Header header;
    attempt(position, [&] { header = (*file_.*get)(position); });
    return unreadable(position) ? stand_in_ : header;
  }

  std::string path_;
  FileStamp stamp_;
  std::shared_ptr<const Reader> file_;
  std::int64_t present_ = 0;  ///< the images before the end of a truncated file
  Header stand_in_;           ///< for unreadable images, so that they do not differ from the others
  mutable std::mutex mutex_;
  mutable std::set<std::int64_t> damaged_;
  mutable std::string cause_;
};

}  // namespace

std::shared_ptr<Reader> skip_damaged_images(const std::string& path, std::shared_ptr<const Reader> reader) {
  return std::make_shared<SkippingReader>(path, std::move(reader));
}

}  // namespace imgcache::detail
