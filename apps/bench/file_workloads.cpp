// From a file in the page cache to the device, beside the plain ways of reading it into host memory.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <future>
#include <imgcache/io/files.hpp>
#include <optional>

#include "bench/bench_files.hpp"
#include "bench/hdf5_handle.hpp"

namespace imgcache::app {
namespace {

constexpr std::int64_t image_pixels = BenchFiles::shape.size();

/// How many images a run read, and in what time.
struct Pass {
  std::int64_t images = 0;
  double seconds = 0;

  double images_a_second() const { return static_cast<double>(images) / seconds; }
  double gigabytes_a_second() const { return images_a_second() * image_pixels * sizeof(float) / 1e9; }
};

/// Times `read`, which fills host memory that is already mapped with all of a file's images.
Pass read_to_host(BenchFiles& files, const std::string& path, std::string_view workload,
                  const std::function<void(std::span<float>)>& read) {
  OwnCache own(files.setting);
  const std::int64_t images = imgcache::info(path).count;
  std::vector<float> pixels(images * image_pixels);
  const double seconds = median_seconds(own.context, [&] { read(pixels); });
  check_result(files.holds(0, pixels), workload);
  return {images, seconds};
}

enum class Opening { each_time, once };

/// Times a sweep that brings all of a file onto the device.
Pass read_to_device(BenchFiles& files, const std::string& path, std::string_view workload,
                    Opening opening = Opening::each_time) {
  OwnCache own(files.setting);
  std::optional<Stack> stack;
  std::int64_t read_before = 0;
  const auto reset = [&] {
    if (stack) stack->evict();
    if (opening == Opening::each_time) stack.reset();
    read_before = own.cache.counters().bytes_read;
  };
  const auto sweep = [&] {
    if (!stack) stack = open_stack(own.cache, path);
    own.sweep(*stack);
  };
  const double seconds = median_seconds(own.context, sweep, reset);
  const std::int64_t bytes = stack->size() * image_pixels * std::int64_t{sizeof(float)};
  check_result(own.cache.counters().bytes_read - read_before >= bytes, workload);
  // A host copy is taken from the device, where the pixels are.
  stack->for_each_batch([&](const Stack& batch, std::int64_t first) {
    check_result(files.holds(first, batch.to_vector()), workload);
  });
  return {stack->size(), seconds};
}

void read_bytes(const std::string& path, std::int64_t start, std::span<std::byte> bytes) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  for (ssize_t got = 0; !bytes.empty(); start += got, bytes = bytes.subspan(got)) {
    got = ::pread(file, bytes.data(), bytes.size(), start);
    if (got <= 0) break;
  }
  ::close(file);
  if (!bytes.empty()) throw FileError(path, "cannot read");
}

double file_pread(BenchFiles& files) {
  const std::string path = files.mrc();
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
  const auto read = [&](std::span<float> pixels) {
    constexpr std::int64_t threads = 8;
    const auto bytes = std::as_writable_bytes(pixels);
    const std::int64_t share = std::ssize(bytes) / threads;
    const std::int64_t start = size - std::ssize(bytes);
    std::array<std::future<void>, threads> reads;
    for (std::int64_t i = 0; i < threads; ++i) {
      reads[i] = std::async(std::launch::async,
                            [&, i] { read_bytes(path, start + i * share, bytes.subspan(i * share, share)); });
    }
    for (auto& each : reads) each.get();
  };
  return read_to_host(files, path, "file_pread", read).gigabytes_a_second();
}

double file_mrc(BenchFiles& files) {
  return read_to_device(files, files.mrc(), "file_mrc").gigabytes_a_second();
}

double file_hdf5(BenchFiles& files) {
  return read_to_device(files, files.hdf5(), "file_hdf5").gigabytes_a_second();
}

double file_star(BenchFiles& files) {
  return read_to_device(files, files.star(), "file_star").gigabytes_a_second();
}

void read_dataset(hid_t file, const std::string& name, float* pixels) {
  checked(H5Dread(Hdf5Handle(H5Dopen2(file, name.c_str(), H5P_DEFAULT)), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL,
                  H5P_DEFAULT, pixels));
}

double eman_h5dread(BenchFiles& files) {
  const std::string path = files.eman();
  const auto read = [&](std::span<float> pixels) {
    const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    for (std::int64_t i = 0; i < std::ssize(pixels) / image_pixels; ++i)
      read_dataset(file, fmt::format("/MDF/images/{}/image", i), &pixels[i * image_pixels]);
  };
  return read_to_host(files, path, "eman_h5dread", read).images_a_second();
}

double eman_first(BenchFiles& files) {
  return read_to_device(files, files.eman(), "eman_first").images_a_second();
}

double eman_later(BenchFiles& files) {
  return read_to_device(files, files.eman(), "eman_later", Opening::once).images_a_second();
}

double deflated_one_thread(BenchFiles& files) {
  const std::string path = files.deflated();
  const auto read = [&](std::span<float> pixels) {
    read_dataset(Hdf5Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), "images", pixels.data());
  };
  return read_to_host(files, path, "deflated_one_thread", read).gigabytes_a_second();
}

double deflated(BenchFiles& files) {
  return read_to_device(files, files.deflated(), "deflated").gigabytes_a_second();
}

/// With nvCOMP, the GPU inflates these.
double deflated_later(BenchFiles& files) {
  return read_to_device(files, files.deflated(), "deflated_later", Opening::once).gigabytes_a_second();
}

/// The bytes that a second alignment of a file reads and uploads.
double second_pass(BenchFiles& files) {
  OwnCache own(files.setting);
  const Stack particles = open_stack(own.cache, files.mrc());
  const Stack references(own.cache, particles.shape(), particles.slice(0, 2).to_vector());
  const auto moved = [&] { return own.cache.counters().bytes_read + own.cache.counters().bytes_uploaded; };
  const std::vector<Alignment> first = align(own.context, particles, references);
  const std::int64_t before = moved();
  const std::vector<Alignment> second = align(own.context, particles, references);
  check_result(before > 0 && first[0].reference == 0 && first[1].reference == 1 &&
                   std::ranges::equal(first, second, {}, &Alignment::score, &Alignment::score),
               "second_pass");
  return static_cast<double>(moved() - before);
}

}  // namespace

std::span<const FileWorkload> file_workloads() {
  static constexpr std::array all = {FileWorkload{"file_pread", "GB/s", file_pread},
                                     FileWorkload{"file_mrc", "GB/s", file_mrc},
                                     FileWorkload{"file_hdf5", "GB/s", file_hdf5},
                                     FileWorkload{"file_star", "GB/s", file_star},
                                     FileWorkload{"eman_h5dread", "images/s", eman_h5dread},
                                     FileWorkload{"eman_first", "images/s", eman_first},
                                     FileWorkload{"eman_later", "images/s", eman_later},
                                     FileWorkload{"deflated_one_thread", "GB/s", deflated_one_thread},
                                     FileWorkload{"deflated", "GB/s", deflated},
                                     FileWorkload{"deflated_later", "GB/s", deflated_later},
                                     FileWorkload{"second_pass", "bytes", second_pass}};
  return all;
}

}  // namespace imgcache::app
