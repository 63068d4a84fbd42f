#include "io/array/slabs.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <imgcache/core/bytes.hpp>
#include <list>
#include <mutex>

#include "core/forks.hpp"
#include "core/workers.hpp"

namespace imgcache::detail {
namespace {

/// For all files together, but two slabs are kept whatever their size.
constexpr std::int64_t kept_slab_bytes = 256_MiB;
constexpr std::int64_t largest_slab_bytes = 512_MiB;
constexpr std::int64_t most_kept_slabs = 128;

}  // namespace

std::vector<ArrayPart> tasks_of(const ArrayView& view, const Lengths& block, ImageRun images,
                                PixelPointer to) {
  std::vector<ArrayPart> tasks;
  for (const ArrayPart& part : view.parts_of(images, to))
    std::ranges::move(split(part, block, 512_KiB / size_of(to.type)), std::back_inserter(tasks));
  return tasks;
}

/// A slab's pixels, which any thread may help to decode.
class Slabs::Slab {
 public:
  Slab(const Slabs& owner, ImageRun images)
      : owner_(owner),
        images_(images),
        unread_(images.count),
        pixels_(std::make_unique_for_overwrite<std::byte[]>(bytes())),
        tasks_(tasks_of(owner.view_, owner.block_, images, {pixels_.get(), owner.type_})),
        unfinished_(tasks_.size()) {}

  std::int64_t bytes() const { return images_.count * owner_.image_bytes_; }
  bool is_finished() const { return unfinished_ == 0; }
  std::int64_t tasks_left() const { return std::max<std::int64_t>(std::ssize(tasks_) - next_, 0); }

  /// Does a task, unless all are taken.
  bool help() {
    const std::int64_t task = next_++;
    if (task >= std::ssize(tasks_)) return false;
    try {
      owner_.source_.read(tasks_[task]);
    } catch (...) {
      failed_ = true;
    }
    const std::lock_guard lock(mutex_);
    if (--unfinished_ == 0) finished_.notify_all();
    return true;
  }

  /// Waits for the helpers. False if one of them failed.
  bool wait() {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return is_finished(); });
    return !failed_;
  }

  /// Returns whether as many images as the slab has have now been read.
  bool copy_out(ImageRun images, PixelPointer to) {
    decode(number_type(owner_.type_), &pixels_[(images.first - images_.first) * owner_.image_bytes_], to,
           images.count * owner_.view_.shape().size());
    return (unread_ -= images.count) <= 0;
  }

 private:
  const Slabs& owner_;
  ImageRun images_;
  std::atomic<std::int64_t> unread_;
  std::unique_ptr<std::byte[]> pixels_;
  std::vector<ArrayPart> tasks_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<std::size_t> unfinished_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::atomic<bool> failed_ = false;
};

/// One for the process, so that a list of many files keeps no more than one file does.
class Slabs::Kept {
 public:
  static Kept& instance() {
    static auto* slabs = new Kept;  // never destroyed, because a static stack may close later
    return *slabs;
  }

  /// Null if it is not `needed`, and has just been read.
  std::shared_ptr<Slab> get(const Slabs& owner, ImageRun images, bool needed) {
    const std::lock_guard lock(mutex_);
    auto found = find(owner, images);
    if (found != kept_.end() && !found->slab) {
      if (!needed) return nullptr;
      // Another pass has begun, which will need the other slabs again too.
      kept_.remove_if([&](const Record& kept) { return kept.owner == &owner && !kept.slab; });
      found = kept_.end();
    }
    if (found != kept_.end()) {
      kept_.splice(kept_.begin(), kept_, found);
    } else {
      kept_.push_front({&owner, images.first, std::make_shared<Slab>(owner, images)});
      trim();
    }
    return kept_.front().slab;
  }

  void release(const Slabs& owner, ImageRun images) {
    const std::lock_guard lock(mutex_);
    if (const auto found = find(owner, images); found != kept_.end()) found->slab.reset();
  }

  void forget(const Slabs& owner) {
    const std::lock_guard lock(mutex_);
    kept_.remove_if([&](const Record& kept) { return kept.owner == &owner; });
  }

 private:
  struct Record {
    const Slabs* owner;
    std::int64_t first;
    std::shared_ptr<Slab> slab;  ///< null once it has been read
  };

  std::list<Record>::iterator find(const Slabs& owner, ImageRun images) {
    return std::ranges::find_if(
        kept_, [&](const Record& kept) { return kept.owner == &owner && kept.first == images.first; });
  }

  void trim() {
    if (std::ssize(kept_) > most_kept_slabs) kept_.pop_back();
    std::int64_t bytes = 0;
    int slabs = 0;
    for (Record& kept : kept_) {
      if (!kept.slab) continue;
      bytes += kept.slab->bytes();
      if (++slabs > 2 && bytes > kept_slab_bytes) kept.slab.reset();
    }
  }

  ProcessMutex mutex_;
  std::list<Record> kept_;  ///< the latest used first
};

Slabs::Slabs(const ArraySource& source, const ArrayView& view, Lengths block)
    : source_(source),
      view_(view),
      block_(std::move(block)),
      type_(source.type()),
      image_bytes_(view.shape().size() * size_of(type_)) {}

Slabs::~Slabs() { Kept::instance().forget(*this); }

ImageRun Slabs::around(std::int64_t position) const {
  return view_.sharing_blocks(position, block_, std::max<std::int64_t>(largest_slab_bytes / image_bytes_, 1));
}

void Slabs::read(ImageRun images, PixelPointer to) const {
  Kept& kept = Kept::instance();
  const ImageRun own = around(images.first);
  const std::shared_ptr<Slab> wanted = kept.get(*this, own, true);
  Workers::share(wanted->tasks_left(), 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    while (wanted->help()) continue;
  });

  // Many threads may want one large block. Rather than wait, they start on those that a sweep needs next.
  std::int64_t reach = std::min(most_kept_slabs, kept_slab_bytes / wanted->bytes()) / 2;
  for (std::int64_t next = own.end(); reach > 0 && next < view_.count() && !wanted->is_finished();) {
    const ImageRun following = around(next);
    const std::shared_ptr<Slab> later = kept.get(*this, following, false);
    if (later && later->help()) continue;
    next = following.end();
    --reach;
  }
  if (wanted->wait()) {
    if (wanted->copy_out(images, to)) kept.release(*this, own);
    return;
  }
  // The damage may be in the blocks of other images alone, or may have passed.
  for (const ArrayPart& part : view_.parts_of(images, to)) source_.read(part);
}

}  // namespace imgcache::detail
