#include <imgcache/io/files.hpp>

#include "core/internals.hpp"
#include "image/stack_state.hpp"
#include "io/file_name.hpp"
#include "io/file_stamp.hpp"
#include "io/format.hpp"

namespace imgcache {
namespace {

class FileSource : public detail::StackSource {
 public:
  FileSource(const std::string& path, const OpenOptions& options)
      : stamp_(detail::split_file_name(path).file), reader_(detail::open_reader(path, options)) {}

  const FileInfo& info() const { return reader_->info(); }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    verify();
    reader_->read(first, count, pixels);
    verify();
  }

  Header header(std::int64_t position) const override {
    verify();
    return reader_->header(position);
  }

  std::int64_t index(std::int64_t position) const override { return reader_->index(position); }
  void verify() const override { stamp_.verify(); }

 private:
  detail::FileStamp stamp_;
  std::shared_ptr<detail::Reader> reader_;
};

}  // namespace

Stack open_stack(Cache& cache, const std::string& path, const OpenOptions& options) {
  const auto file = std::make_shared<FileSource>(path, options);
  return detail::Internals::make<Stack>(std::make_shared<detail::StackState>(
      detail::Internals::store(cache), file->info().shape, Domain::real, file->info().count, file));
}

}  // namespace imgcache
