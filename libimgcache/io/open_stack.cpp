#include "io/open_stack.hpp"

#include "core/internals.hpp"
#include "image/stack_state.hpp"
#include "io/file_name.hpp"
#include "io/file_stamp.hpp"
#include "io/joined_reader.hpp"

namespace imgcache {
namespace detail {
namespace {

class PixelSource : public Source {
 public:
  explicit PixelSource(PlainPixels stored) : stored_(stored) {}

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    read_pixels(*stored_.file, stored_.offset + first * stored_.type.bytes, stored_.type,
                {pixels, pixels + count});
  }

 private:
  PlainPixels stored_;
};

class FileSource : public StackSource {
 public:
  FileSource(std::shared_ptr<const FileStamp> stamp, std::shared_ptr<const Reader> reader)
      : stamp_(std::move(stamp)), reader_(std::move(reader)), is_list_(reader_->list() != nullptr) {
    if (const auto plain = reader_->plain_pixels()) by_pixel_.emplace(*plain);
  }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    reader_->read(first, count, pixels);
  }

  const Source* by_pixel() const override { return by_pixel_ ? &*by_pixel_ : nullptr; }

  Header header(std::int64_t position) const override {
    verify();
    return reader_->header(position);
  }

  Header optics(std::int64_t position) const override {
    verify();
    return reader_->optics(position);
  }

  std::int64_t index(std::int64_t position) const override { return reader_->index(position); }
  bool mixes_pixel_sizes() const override { return reader_->mixes_pixel_sizes(); }

  /// A list is in memory, and watches its stacks itself, as joined files do.
  void verify() const override {
    if (stamp_ && !is_list_) stamp_->verify();
  }

 private:
  std::shared_ptr<const FileStamp> stamp_;
  std::shared_ptr<const Reader> reader_;
  bool is_list_;
  std::optional<PixelSource> by_pixel_;
};

class Selection final : public Reader {
 public:
  Selection(std::shared_ptr<const Reader> whole, std::vector<std::int64_t> positions)
      : whole_(std::move(whole)), positions_(std::move(positions)), info_(whole_->info()) {
    info_.count = std::ssize(positions_);
  }

  const FileInfo& info() const override { return info_; }
  Header header(std::int64_t position) const override { return whole_->header(positions_[position]); }
  Header optics(std::int64_t position) const override { return whole_->optics(positions_[position]); }
  std::int64_t index(std::int64_t position) const override { return whole_->index(positions_[position]); }
  bool mixes_pixel_sizes() const override { return whole_->mixes_pixel_sizes(); }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    for (std::int64_t done = 0, run = 0; done < count; done += run) {
      const std::int64_t start = positions_[first + done];
      for (run = 1; done + run < count && positions_[first + done + run] == start + run;) ++run;
      whole_->read(start, run, pixels + done * info_.shape.size());
    }
  }

 private:
  std::shared_ptr<const Reader> whole_;
  std::vector<std::int64_t> positions_;
  FileInfo info_;
};

}  // namespace

OpenFile::OpenFile(const std::string& path, const OpenOptions& options)
    : OpenFile(std::vector{path}, options) {}

OpenFile::OpenFile(const std::vector<std::string>& paths, const OpenOptions& options) {
  if (paths.empty()) throw InvalidArgument("a stack needs at least one file");
  if (paths.size() == 1) {
    path_ = paths[0];
    stamp_ = std::make_shared<FileStamp>(split_file_name(path_));
    reader_ = open_reader(path_, options);
    return;
  }
  auto joined = std::make_shared<JoinedReader>(paths, options);
  path_ = joined->name();
  reader_ = std::move(joined);
}

Stack OpenFile::stack(Cache& cache) const { return stack_of(cache, reader_); }

Stack OpenFile::stack(Cache& cache, std::vector<std::int64_t> positions) const {
  return stack_of(cache, std::make_shared<Selection>(reader_, std::move(positions)));
}

Stack OpenFile::stack_of(Cache& cache, std::shared_ptr<const Reader> reader) const {
  const FileInfo& info = reader->info();
  const auto source = std::make_shared<FileSource>(stamp_, std::move(reader));
  return Internals::make<Stack>(
      std::make_shared<StackState>(Internals::store(cache), info.shape, Domain::real, info.count, source));
}

}  // namespace detail

Stack open_stack(Cache& cache, const std::string& path, const OpenOptions& options) {
  return detail::OpenFile(path, options).stack(cache);
}

Stack open_stack(Cache& cache, const std::vector<std::string>& paths, const OpenOptions& options) {
  return detail::OpenFile(paths, options).stack(cache);
}

Stack open_stack(Cache& cache, std::initializer_list<std::string> paths, const OpenOptions& options) {
  return open_stack(cache, std::vector(paths), options);
}

}  // namespace imgcache
