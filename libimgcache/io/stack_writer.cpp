#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <imgcache/core/error.hpp>
#include <imgcache/io/files.hpp>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include <imgcache/io/stack_file.hpp>
#include "cache/store.hpp"
#include "core/axes.hpp"
#include "core/internals.hpp"
#include "image/stack_state.hpp"
#include "io/format.hpp"

namespace imgcache {

/// Downloads and writes pieces in order. Each stays locked until it is written, so that the caller's later
/// changes wait for it; only a few are in hand, so that memory stays bounded.
class StackWriter::Worker {
 public:
  Worker(std::string path, std::unique_ptr<detail::Writer> file)
      : path_(std::move(path)), file_(std::move(file)) {
    thread_ = std::thread([this] { run(); });
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    change([&] { stopped_ = true; });
    thread_.join();
  }

  void set_axes(const std::vector<Axis>& axes) {
    if (size_ > 0) throw InvalidArgument(path_ + ": the axes must be set before the first image");
    detail::check_axes(axes);
    file_->set_axes(axes);
    has_axes_ = true;
  }

  void append(const Stack& images) {
    process.require_own("a writer");
    if (images.domain() != Domain::real) throw InvalidArgument(path_ + ": only real images can be written");
    if (shape_ && *shape_ != images.shape()) {
      throw InvalidArgument(fmt::format("{}: images of {} cannot follow those of {}", path_,
                                        to_string(images.shape()), to_string(*shape_)));
    }
    if (!has_axes_ && !images.empty()) set_axes(images.axes());
    shape_ = images.shape();
    const auto& state = detail::Internals::state(images);
    try {
      for (std::int64_t position = 0; position < images.size();) {
        wait_until_fewer_than(pieces_in_hand);
        Job job{detail::piece_of(images, position)};
        job.headers = state->share_headers(detail::Internals::first(images) + position, job.piece.count);
        job.guard = state->store->acquire({job.piece.entry, detail::Place::stored}, nullptr,
                                          detail::AcquireMode::brief);
        position += job.piece.count;
        change([&] { jobs_.push_back(std::move(job)); });
      }
    } catch (...) {
      fail(std::current_exception());  // a file that lacks some of the images must not be committed
      throw;
    }
    size_ += images.size();
    stores_.insert(state->store);
  }

  std::int64_t size() const { return size_; }

  void flush() {
    process.require_own("a writer");
    wait_until_fewer_than(1);
    for (const auto& store : std::exchange(stores_, {})) store->tell_warnings();
  }

  void commit() {
    flush();
    try {
      file_->commit();
    } catch (...) {
      fail(std::current_exception());
      throw;
    }
    fail(std::make_exception_ptr(InvalidArgument(path_ + ": the file is already committed")));
  }

  const detail::OwningProcess process;

 private:
  static constexpr std::size_t pieces_in_hand = 3;

  struct Job {
    detail::Piece piece;
    detail::HeaderSource headers;
    detail::EntryGuard guard;
  };

  template <class Change>
  void change(Change apply) {
    const std::lock_guard lock(mutex_);
    apply();
    changed_.notify_all();
  }

  void fail(const std::exception_ptr& failure) {
    change([&] { failure_ = failure_ ? failure_ : failure; });
  }

  void wait_until_fewer_than(std::size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return jobs_.size() < count; });
    if (failure_) std::rethrow_exception(failure_);
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return stopped_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      const bool wanted = !stopped_ && !failure_;
      std::optional<Job> job(std::move(jobs_.front()));  // its place stays taken until it is done
      lock.unlock();
      try {
        if (wanted) write(*job);
      } catch (...) {
        fail(std::current_exception());
      }
      job.reset();
      lock.lock();
      jobs_.pop_front();
      changed_.notify_all();
    }
  }

  void write(const Job& job) {
    const detail::Entry& entry = *job.piece.entry;
    visit_locked(job.guard, job.piece, [&](const float* pixels, std::int64_t first, std::int64_t count) {
      std::vector<Header> headers(count);
      const std::int64_t stored = file_->keeps_headers() ? count : static_cast<int>(!begun_);
      for (std::int64_t i = 0; i < stored; ++i) headers[i] = job.headers(first + i);
      file_->append(entry.shape, pixels, headers);
      begun_ = true;
    });
  }

  std::string path_;
  std::unique_ptr<detail::Writer> file_;
  std::optional<Shape> shape_;
  std::int64_t size_ = 0;
  bool has_axes_ = false;
  bool begun_ = false;
  std::set<std::shared_ptr<detail::Store>> stores_;  ///< where reading may have left warnings

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  std::exception_ptr failure_;
  bool stopped_ = false;
  std::thread thread_;
};

StackWriter::StackWriter(const std::string& path, const WriteOptions& options)
    : StackWriter(detail::open_writer(path, options), path) {}
StackWriter::StackWriter(std::unique_ptr<detail::Writer> file, const std::string& path)
    : worker_(std::make_unique<Worker>(path, std::move(file))) {}
StackWriter::StackWriter(StackWriter&&) noexcept = default;

StackWriter& StackWriter::operator=(StackWriter&& other) noexcept {
  StackWriter former(std::move(other));
  worker_.swap(former.worker_);
  return *this;
}

StackWriter::~StackWriter() {
  if (worker_ && worker_->process.inherited()) detail::abandon(std::move(worker_));
}

void StackWriter::set_axes(const std::vector<Axis>& axes) { worker_->set_axes(axes); }
void StackWriter::append(const Stack& images) { worker_->append(images); }
std::int64_t StackWriter::size() const { return worker_->size(); }
void StackWriter::flush() { worker_->flush(); }
void StackWriter::commit() { worker_->commit(); }

void write_stack(const Stack& images, const std::string& path, const WriteOptions& options) {
  StackWriter writer(path, options);
  warn_of_losses(images, path);
  writer.append(images);
  writer.commit();
}

}  // namespace imgcache
