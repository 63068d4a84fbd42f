#include <imgcache/io/files.hpp>

#include "core/internals.hpp"
#include "image/stack_state.hpp"
#include "io/format.hpp"

namespace imgcache {
namespace {

class FileSource : public detail::StackSource {
 public:
  explicit FileSource(std::shared_ptr<detail::Reader> reader) : reader_(std::move(reader)) {}

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    reader_->read(first, count, pixels);
  }
  Header header(std::int64_t position) const override { return reader_->header(position); }
  std::int64_t index(std::int64_t position) const override { return reader_->index(position); }

 private:
  std::shared_ptr<detail::Reader> reader_;
};

}  // namespace

Stack open_stack(Cache& cache, const std::string& path, const OpenOptions& options) {
  const auto reader = detail::open_reader(path, options);
  return detail::Internals::make<Stack>(std::make_shared<detail::StackState>(
      detail::Internals::store(cache), reader->info().shape, Domain::real, reader->info().count,
      std::make_shared<FileSource>(reader)));
}

}  // namespace imgcache
