#include "io/open_stack.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <imgcache/io/stack_file.hpp>
#include <mutex>
#include <set>

#include "cache/store.hpp"
#include "core/internals.hpp"
#include "core/interruption.hpp"
#include "image/stack_state.hpp"
#include "io/cut_images.hpp"
#include "io/file/file_name.hpp"
#include "io/file/file_stamp.hpp"
#include "io/header_losses.hpp"
#include "io/lists/joined_reader.hpp"
#include "io/pixel_checksum.hpp"

namespace imgcache {
namespace detail {

/// Tells a cache's log of each skipped image once, also if only reading shows the damage.
class SkipWatch : public std::enable_shared_from_this<SkipWatch> {
 public:
  SkipWatch(const std::shared_ptr<Store>& store, std::shared_ptr<const Reader> reader)
      : store_(store), reader_(std::move(reader)), seen_(reader_->info().count) {}

  /// From any thread, after these images or their headers were read.
  void look(std::int64_t first, std::int64_t count) {
    bool more = false;
    for (std::int64_t position = first; position < first + count; ++position) {
      if (!reader_->unreadable(position)) continue;
      const std::lock_guard lock(mutex_);
      more = more || (!seen_[position] && !std::exchange(deferred_, true));
      seen_[position] = true;
    }
    if (more) defer();
  }

  void defer() {
    const auto store = store_.lock();
    if (!store) return;
    // Weak, or the file would stay open for its warnings.
    store->defer([weak = weak_from_this()] {
      const auto watch = weak.lock();
      return watch ? watch->untold() : std::vector<std::string>();
    });
  }

 private:
  std::vector<std::string> untold() {
    const std::lock_guard lock(mutex_);
    deferred_ = false;
    std::vector<std::string> lines = reader_->skipped_stacks();
    std::erase_if(lines, [&](const std::string& line) { return !told_.insert(line).second; });
    return lines;
  }

  std::weak_ptr<Store> store_;
  std::shared_ptr<const Reader> reader_;
  std::mutex mutex_;
  std::vector<bool> seen_;
  std::set<std::string> told_;
  bool deferred_ = false;
};

namespace {

class PixelSource : public Source {
 public:
  PixelSource(PlainPixels stored, PixelChecksum* checksum) : stored_(stored), checksum_(checksum) {}

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    read_pixels(*stored_.file, stored_.offset + first * stored_.type.bytes, stored_.type,
                {to, stored_.type.kept()}, count);
    if (checksum_ != nullptr) checksum_->add(first, to, count);
  }

 private:
  PlainPixels stored_;
  PixelChecksum* checksum_;
};

class RowSource : public Source {
 public:
  explicit RowSource(const Reader& reader) : reader_(reader) {}

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    reader_.read_rows(first, count, {to, reader_.type()});
  }

 private:
  const Reader& reader_;
};

/// A damaged image reads as NaN, which only floats hold.
Encoding encoding_for(const Reader& reader, const OpenOptions& options) {
  if (options.resident != PixelType::float32 && options.resident != PixelType::float16)
    throw InvalidArgument("pixels can be kept resident as float32 or float16");
  const PixelType type = reader.type();
  if (type != PixelType::float32) return {options.skip_bad ? PixelType::float32 : type};
  return options.resident == PixelType::float16 ? Encoding::scaled_halves() : Encoding();
}

class FileSource : public StackSource {
 public:
  FileSource(std::shared_ptr<const FileStamp> stamp, std::shared_ptr<const Reader> reader, Encoding encoding,
             std::shared_ptr<SkipWatch> watch, std::shared_ptr<PixelChecksum> checksum)
      : stamp_(std::move(stamp)),
        reader_(std::move(reader)),
        encoding_(encoding),
        watch_(std::move(watch)),
        checksum_(std::move(checksum)),
        is_list_(reader_->list() != nullptr) {
    if (const auto plain = reader_->plain_pixels(); plain && encoding == Encoding{plain->type.kept()})
      by_pixel_.emplace(*plain, checksum_.get());
    if (!checksum_ && is_as_stored() && reader_->divides_into_rows()) by_row_.emplace(*reader_);
  }

  Encoding encoding() const override { return encoding_; }
  std::int64_t images_stored_together() const override { return reader_->images_stored_together(); }

  void read(std::int64_t first, std::int64_t count, std::byte* to) const override {
    encoding_.scaled ? read_scaled(first, count, to) : read_as(encoding_.type, first, count, to);
    if (watch_) watch_->look(first, count);
  }

  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count) const override {
    return !checksum_ && is_as_stored() ? reader_->compressed(first, count) : nullptr;
  }

  const Reader& reader() const { return *reader_; }
  SourceItems by_item() const override {
    if (by_pixel_) return {&*by_pixel_};
    return by_row_ ? SourceItems{&*by_row_, reader_->info().shape.nx} : SourceItems();
  }

  Header header(std::int64_t position) const override {
    verify();
    Header header = reader_->header(position);
    if (watch_) watch_->look(position, 1);
    return header;
  }

  Header optics(std::int64_t position) const override {
    verify();
    Header header = reader_->optics(position);
    if (watch_) watch_->look(position, 1);
    return header;
  }

  std::int64_t index(std::int64_t position) const override { return reader_->index(position); }
  bool mixes_pixel_sizes() const override { return reader_->mixes_pixel_sizes(); }
  bool optics_vary() const override { return reader_->optics_vary(); }

  /// A list is in memory, and watches its stacks itself, as joined files do.
  void verify() const override {
    if (stamp_ && !is_list_) stamp_->verify();
  }

 private:
  bool is_as_stored() const { return encoding_ == Encoding{reader_->type()}; }

  void read_as(PixelType type, std::int64_t first, std::int64_t count, void* to) const {
    reader_->read(first, count, {static_cast<std::byte*>(to), type});
    const std::int64_t size = reader_->info().shape.size();
    if (checksum_) checksum_->add(first * size, to, count * size);
  }

  void read_scaled(std::int64_t first, std::int64_t count, std::byte* to) const {
    const std::int64_t size = reader_->info().shape.size();
    const std::int64_t step = std::clamp<std::int64_t>(128_KiB / size, 1, count);
    const auto floats = std::make_unique_for_overwrite<float[]>(step * size);
    for (std::int64_t image = 0; image < count; ++image, to += encoding_.image_bytes(size)) {
      if (image % step == 0)
        read_as(PixelType::float32, first + image, std::min(step, count - image), floats.get());
      scale_to_halves(&floats[image % step * size], size, to);
    }
  }

  std::shared_ptr<const FileStamp> stamp_;
  std::shared_ptr<const Reader> reader_;
  Encoding encoding_;
  std::shared_ptr<SkipWatch> watch_;         ///< may be null
  std::shared_ptr<PixelChecksum> checksum_;  ///< the same
  bool is_list_;
  std::optional<PixelSource> by_pixel_;
  std::optional<RowSource> by_row_;
};

class Selection final : public Reader {
 public:
  Selection(std::shared_ptr<const Reader> whole, std::vector<std::int64_t> positions)
      : whole_(std::move(whole)), positions_(std::move(positions)), info_(whole_->info()) {
    if (std::ssize(positions_) != info_.count ||
        std::ranges::adjacent_find(positions_, std::greater_equal()) != positions_.end())
      info_.axes.clear();
    info_.count = std::ssize(positions_);
  }

  const FileInfo& info() const override { return info_; }
  Header header(std::int64_t position) const override { return whole_->header(positions_[position]); }
  Header optics(std::int64_t position) const override { return whole_->optics(positions_[position]); }
  std::int64_t index(std::int64_t position) const override { return whole_->index(positions_[position]); }
  bool mixes_pixel_sizes() const override { return whole_->mixes_pixel_sizes(); }
  bool optics_vary() const override { return whole_->optics_vary(); }

  PixelType type() const override { return whole_->type(); }

  void read(std::int64_t first, std::int64_t count, PixelPointer pixels) const override {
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

Stack stack_of_source(std::shared_ptr<Store> store, Shape shape, std::int64_t count,
                      std::shared_ptr<const StackSource> source, std::vector<Axis> axes = {}) {
  auto state = std::make_shared<StackState>(std::move(store), shape, Domain::real, count, std::move(source));
  state->axes = std::move(axes);
  return Internals::make<Stack>(std::move(state));
}

}  // namespace

Stack stack_in(const std::shared_ptr<Store>& store, const std::string& path,
               std::shared_ptr<const Reader> reader) {
  const FileInfo& info = reader->info();
  const Encoding encoding = encoding_for(*reader, {});
  return stack_of_source(store, info.shape, info.count,
                         std::make_shared<FileSource>(std::make_shared<FileStamp>(split_file_name(path)),
                                                      std::move(reader), encoding, nullptr, nullptr));
}

OpenFile::OpenFile(const std::string& path, const OpenOptions& options)
    : OpenFile(std::vector{path}, options) {}

OpenFile::OpenFile(const std::vector<std::string>& paths, const OpenOptions& options) : options_(options) {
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

OpenFile::OpenFile(std::string path, std::shared_ptr<const Reader> reader, const OpenOptions& options)
    : path_(std::move(path)), options_(options), reader_(std::move(reader)) {
  if (!reader_->list() && as_joined(reader_.get()) == nullptr)
    stamp_ = std::make_shared<FileStamp>(split_file_name(path_));
}

std::shared_ptr<PixelChecksum> OpenFile::keep_checksum(std::int64_t first, std::int64_t last) {
  const Encoding encoding = encoding_for(*reader_, options_);
  checksum_ = std::make_shared<PixelChecksum>(reader_, encoding.scaled ? PixelType::float32 : encoding.type,
                                              first, last);
  return checksum_;
}

Stack OpenFile::stack(Cache& cache) const { return stack_of(cache, reader_); }

Stack OpenFile::stack_that_warns(Cache& cache) const {
  const std::shared_ptr<Store> store = Internals::store(cache);
  const auto watch = options_.skip_bad ? std::make_shared<SkipWatch>(store, reader_) : nullptr;
  Stack images = stack_of(cache, reader_, watch);
  std::vector<std::string> notes = reader_->info().notes;
  for (std::string& note : notes) note.insert(0, path_ + ": ");
  store->defer([notes] { return notes; });
  if (watch) {
    watch->look(0, images.size());
    watch->defer();  // an input may be skipped without any rows
  }
  store->tell_warnings();
  return images;
}

Stack OpenFile::stack(Cache& cache, std::vector<std::int64_t> positions) const {
  if (const CutImages* boxes = as_cut(reader_.get())) {
    const std::int64_t count = std::ssize(positions);
    return stack_of_source(Internals::store(cache), reader_->info().shape, count,
                           boxes->source(cache, std::move(positions)));
  }
  return stack_of(cache, std::make_shared<Selection>(reader_, std::move(positions)));
}

Stack OpenFile::stack_of(Cache& cache, std::shared_ptr<const Reader> reader,
                         std::shared_ptr<SkipWatch> watch) const {
  const FileInfo& info = reader->info();
  if (const CutImages* boxes = as_cut(reader.get()))
    return stack_of_source(Internals::store(cache), info.shape, info.count,
                           boxes->source(cache, std::nullopt));
  const Encoding encoding = encoding_for(*reader, options_);
  const auto checksum = reader == reader_ ? checksum_ : nullptr;
  const auto source =
      std::make_shared<FileSource>(stamp_, std::move(reader), encoding, std::move(watch), checksum);
  return stack_of_source(Internals::store(cache), info.shape, info.count, source, info.axes);
}

}  // namespace detail

void log_warnings(Cache& cache) { detail::Internals::store(cache)->tell_warnings(); }

void warn_of_losses(const Stack& images, const std::string& path) {
  using namespace detail;
  const std::optional<OutputFormat> format = output_format_of(path);
  if (images.empty() || !format || format == OutputFormat::eman) return;
  const std::shared_ptr<Entry> first = piece_of(images, 0).entry;
  const auto file =
      images.writable()
          ? nullptr
          : std::dynamic_pointer_cast<const FileSource>(first->store->observe([&] { return first->source; }));
  // Of computed images only the optics count, and often those of one image are known to serve for all.
  const HeaderSource headers = headers_of(images);
  Metadata metadata =
      Metadata::of(file || headers.optics_vary() ? images.size() : 1, [&](std::int64_t position) {
        Interruption::check();
        return headers(position);
      });
  if (!file) metadata = {.mixes_pixel_sizes = metadata.mixes_pixel_sizes, .has_ctfs = metadata.has_ctfs};
  if (const auto losses = describe_losses(file ? &file->reader() : nullptr, metadata, *format, false))
    first->store->defer([line = path + ": " + *losses] { return std::vector{line}; });
}

Stack open_stack(Cache& cache, const std::string& path, const OpenOptions& options) {
  return detail::OpenFile(path, options).stack_that_warns(cache);
}

Stack open_stack(Cache& cache, const std::vector<std::string>& paths, const OpenOptions& options) {
  return detail::OpenFile(paths, options).stack_that_warns(cache);
}

Stack open_stack(Cache& cache, std::initializer_list<std::string> paths, const OpenOptions& options) {
  return open_stack(cache, std::vector(paths), options);
}

}  // namespace imgcache
