#pragma once

#include <cstdint>
#include <imgcache/image/context.hpp>
#include <memory>
#include <optional>
#include <variant>

// Stacks in another library's memory, and our memory in another library's arrays, as DLPack needs both. These
// throw what Image::view_gpu() and Context::acquire() do. Any thread may call them, with its own context.

namespace imgcache {

/// Images that lie one after another in memory that is not the cache's.
struct ExternalImages {
  float* pixels = nullptr;
  /// On the cache's GPU. Unless it is aligned to 8 bytes, it can only be `unchanging`, for select() to copy.
  bool on_gpu = false;
  Shape shape{};
  std::int64_t count = 0;
  Domain domain = Domain::real;
  Header header{};                ///< of each image
  std::shared_ptr<void> owner{};  ///< kept for as long as the memory is used
};

enum class ImportMode {
  view,            ///< as Image::view_cpu() and view_gpu(): each sees the other's writes
  read_only_view,  ///< the stack sees the owner's writes
  unchanging,      ///< read-only; as the memory will not change, the cache may keep a copy on the device
  copy,            ///< of memory on the host
};

Stack import_stack(Cache& cache, const ExternalImages& images, ImportMode mode);

/// Waits for the context's work, and for copies between images, which run on the cache's own stream. After
/// that, the owner of GPU memory that they used may change it.
void finish_work(Context& context);

/// Whether the images lie in one chunk, so that one pointer over them all needs no copy.
bool is_contiguous(const Stack& images);

struct ExportOptions {
  bool writes = false;
  /// Nothing for pixels on the host. For the GPU, the consumer's stream, numbered as in DLPack: a
  /// cudaStream_t, 1 for the legacy default stream, or -1 if the consumer orders its work itself.
  std::optional<std::intptr_t> stream{};
  bool as_stored = false;  ///< as read_gpu_stored() gives them; not for writing
};

/// A guard for an array of another library. It may outlive the context, the cache and the consumer's stream,
/// and may end on any thread. Ending one for a stream other than the default waits for the device. A stack of
/// several chunks that is read on the host is copied, which locks nothing and needs no room in the cache.
class [[nodiscard]] Export {
 public:
  Export(Context& context, std::variant<Image, Stack> target, const ExportOptions& options = {});
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export();

  /// float32, unless they were asked for as stored.
  PixelType type() const;
  void* data() const&;
  void* data() const&& = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace imgcache
