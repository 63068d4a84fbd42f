// Raw data: narrow pixels beside floats, compressed movies beside libtiff on one thread, and shuffled
// batches.

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <imgcache/image/epoch.hpp>
#include <imgcache/io/files.hpp>
#include <memory>
#include <optional>

#include "bench/bench_files.hpp"

namespace imgcache::app {
namespace {

constexpr std::int64_t pixels_in_image = BenchFiles::shape.size();
constexpr std::int64_t bytes_of_floats = pixels_in_image * sizeof(float);

bool holds_all(BenchFiles& files, OwnCache& own, const Stack& images) {
  bool right = true;
  images.for_each_batch([&](const Stack& batch, std::int64_t position) {
    const std::int64_t first = position * images.shape().size() / pixels_in_image;
    const StoredGuard pixels = own.context.acquire(read_cpu_stored(batch));
    const auto size = static_cast<std::size_t>(pixels.size());
    right =
        right && (pixels.type() == PixelType::uint8 ? files.holds(first, {pixels.as<std::uint8_t>(), size})
                                                    : files.holds(first, {pixels.as<float>(), size}));
  });
  return right;
}

/// The pixels a second that reach the device from a file that is opened each time.
double pixels_a_second(BenchFiles& files, const std::string& path, std::string_view workload) {
  OwnCache own(files.setting);
  std::optional<Stack> stack;
  const double seconds = median_seconds(
      own.context,
      [&] { own.sweep(stack.emplace(open_stack(own.cache, path, {.tiff_rows = TiffRows::top}))); },
      [&] { stack.reset(); });
  check_result(holds_all(files, own, *stack), workload);
  return static_cast<double>(stack->size() * stack->shape().size()) / seconds;
}

double file_float32(BenchFiles& files) {
  return pixels_a_second(files, files.mrc(), "file_float32") / pixels_in_image;
}
double file_uint8(BenchFiles& files) {
  return pixels_a_second(files, files.counts(), "file_uint8") / pixels_in_image;
}

/// Uses every image as floats. Returns the bytes that were uploaded for that.
std::int64_t upload_for_use(OwnCache& own, const Stack& images) {
  const std::int64_t before = own.cache.counters().bytes_uploaded;
  statistics(own.context, images);
  return own.cache.counters().bytes_uploaded - before;
}

/// Of the bytes that float32 takes. A CPU uploads nothing, so there it is the bytes that are read.
double uint8_upload(BenchFiles& files) {
  const auto moved = [&](const std::string& path) {
    OwnCache own(files.setting);
    const std::int64_t uploaded = upload_for_use(own, open_stack(own.cache, path));
    return static_cast<double>(uploaded > 0 ? uploaded : own.cache.counters().bytes_read);
  };
  return moved(files.counts()) / moved(files.mrc());
}

/// How many times as many images as of float32 stay in one budget, so that using them again moves nothing.
double uint8_resident(BenchFiles& files) {
  const auto most_that_stay = [&](const std::string& path) {
    const std::int64_t budget = std::max<std::int64_t>(files.setting.count / 4, 16) * bytes_of_floats;
    const auto stay = [&](std::int64_t count) {
      OwnCache own(files.setting, budget, budget);
      const Stack images = open_stack(own.cache, path).slice(0, count);
      upload_for_use(own, images);
      const std::int64_t read = own.cache.counters().bytes_read;
      return upload_for_use(own, images) == 0 && own.cache.counters().bytes_read == read;
    };
    std::int64_t least = 1;
    for (std::int64_t most = 2 * files.setting.count; most - least > least / 256;) {
      const std::int64_t count = (least + most + 1) / 2;
      stay(count) ? least = count : most = count - 1;
    }
    return static_cast<double>(least);
  };
  return most_that_stay(files.counts()) / most_that_stay(files.mrc());
}

template <int compression>
double movie(BenchFiles& files) {
  return pixels_a_second(files, files.movie(compression), "tiff") / 1e9;
}

template <int compression>
double movie_by_libtiff(BenchFiles& files) {
  const std::string path = files.movie(compression);
  const FileInfo found = info(path);
  std::vector<std::uint8_t> pixels(std::min<std::int64_t>(found.count, 4) * found.shape.size());
  OwnCache own(files.setting);
  const double seconds = median_seconds(own.context, [&] {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(path.c_str(), "r"), TIFFClose);
    for (std::int64_t done = 0; tiff && done < std::ssize(pixels); TIFFReadDirectory(tiff.get())) {
      for (std::uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff.get()); ++strip, done += pixels_in_image)
        TIFFReadEncodedStrip(tiff.get(), strip, &pixels.at(done), pixels_in_image);
    }
  });
  check_result(files.holds(0, pixels), "tiff_one_thread");
  return static_cast<double>(pixels.size()) / seconds / 1e9;
}

/// From a stack of four times the device's budget, and perhaps the host's.
double shuffled_images_a_second(BenchFiles& files, bool beyond_host, std::string_view workload) {
  const std::int64_t budget = std::max<std::int64_t>(files.setting.count / 2, 16) * bytes_of_floats;
  OwnCache own(files.setting, budget, beyond_host ? std::optional(budget) : std::nullopt);
  const Stack images = open_stack(own.cache, files.mrc());
  EpochOptions options{.batch_size = std::clamp<std::int64_t>(images.size() / 32, 1, 256), .shuffle = true};
  const auto run_epoch = [&](const std::function<void(const Epoch::Batch&)>& use) {
    ++options.seed;
    Epoch epoch(own.context, images, options);
    while (const auto batch = epoch.next(own.context)) use(*batch);
  };
  const double seconds = median_seconds(own.context, [&] {
    run_epoch([&](const Epoch::Batch& batch) { own.context.acquire(read_gpu(batch.images)).release(); });
  });

  const std::int64_t read = own.cache.counters().bytes_read;
  std::vector<int> times(images.size());
  run_epoch([&](const Epoch::Batch& batch) {
    for (const std::int64_t position : batch.positions) ++times[position];
    check_result(files.holds(batch.positions[0], batch.images[0].to_vector()), workload);
  });
  check_result(std::ranges::count(times, 1) == images.size() &&
                   own.cache.counters().bytes_read - read <= images.size() * bytes_of_floats,
               workload);
  return static_cast<double>(images.size()) / seconds;
}

double shuffled(BenchFiles& files) { return shuffled_images_a_second(files, false, "shuffled"); }
double shuffled_beyond_host(BenchFiles& files) {
  return shuffled_images_a_second(files, true, "shuffled_beyond_host");
}

}  // namespace

std::span<const FileWorkload> raw_workloads() {
  static constexpr std::array all = {
      FileWorkload{"file_float32", "images/s", file_float32},
      FileWorkload{"file_uint8", "images/s", file_uint8},
      FileWorkload{"uint8_upload", "times float32's bytes", uint8_upload},
      FileWorkload{"uint8_resident", "times float32's images", uint8_resident},
      FileWorkload{"tiff_lzw_one_thread", "GB/s", movie_by_libtiff<COMPRESSION_LZW>},
      FileWorkload{"tiff_lzw", "GB/s", movie<COMPRESSION_LZW>},
      FileWorkload{"tiff_deflated_one_thread", "GB/s", movie_by_libtiff<COMPRESSION_ADOBE_DEFLATE>},
      FileWorkload{"tiff_deflated", "GB/s", movie<COMPRESSION_ADOBE_DEFLATE>},
      FileWorkload{"shuffled", "images/s", shuffled},
      FileWorkload{"shuffled_beyond_host", "images/s", shuffled_beyond_host}};
  return all;
}

}  // namespace imgcache::app
