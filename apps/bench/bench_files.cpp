#include "bench/bench_files.hpp"

#include <fmt/core.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>

#include "bench/hdf5_handle.hpp"
#include "support/interrupt.hpp"

namespace imgcache::app {
namespace {

/// A prime, so that an image which lands in another batch's place is noticed.
constexpr std::int64_t distinct_particles = 251;

template <class T>
bool repeats(const std::vector<T>& distinct, std::int64_t first, std::span<const T> pixels) {
  constexpr std::int64_t size = BenchFiles::shape.size();
  for (std::int64_t i = 0; i < std::ssize(pixels) / size; ++i) {
    const T* expected = distinct.data() + (first + i) % distinct_particles * size;
    if (!std::equal(expected, expected + size, pixels.data() + i * size)) return false;
  }
  return true;
}

}  // namespace

std::string BenchFiles::file(const std::string& name, const std::function<void(const std::string&)>& write) {
  if (!folder_) {
    defer_interrupts();
    folder_.emplace("imgcache-bench-");
    const std::int64_t count = std::min(distinct_particles, 2 * setting.count);
    particles_.resize(count * shape.size());
    Simulation({.box = shape.nx}, setting.threads).draw_particles(0, count, particles_.data());
    std::mt19937 random(1);
    for (const float pixel : particles_)
      counts_.push_back(
          static_cast<std::uint8_t>(std::poisson_distribution<int>(1 + std::tanh(pixel) / 4)(random)));
  }
  std::string path = folder_->file(name);
  if (!std::filesystem::exists(path)) write(path);
  return path;
}

std::string BenchFiles::stack(const std::string& name, std::int64_t count, PixelType type) {
  return file(name, [&](const std::string& path) {
    Header header;
    header.set_pixel_size(1);
    Cache cache({.device = Device::cpu(), .threads = setting.threads});
    Stack distinct = type == PixelType::uint8 ? Stack(cache, shape, std::as_bytes(std::span(counts_)), type)
                                              : Stack(cache, shape, particles_);
    for (std::int64_t i = 0; i < distinct.size(); ++i) distinct.set_header(i, header);
    StackWriter writer(path, {.type = type});
    for (std::int64_t done = 0; done < count; done += distinct_particles) {
      throw_if_interrupted();
      writer.append(distinct.slice(0, std::min(distinct_particles, count - done)));
    }
    writer.commit();
  });
}

std::string BenchFiles::mrc() { return stack("particles.mrcs", 2 * setting.count); }
std::string BenchFiles::hdf5() { return stack("particles.h5", 2 * setting.count); }
std::string BenchFiles::counts() { return stack("counts.mrcs", 2 * setting.count, PixelType::uint8); }
std::string BenchFiles::eman() { return stack("particles.hdf", setting.count); }

std::string BenchFiles::star() {
  const std::string images = mrc();
  return file("particles.star", [&](const std::string& path) {
    std::ofstream text(path);
    text << "data_particles\nloop_\n_rlnImageName\n";
    for (std::int64_t number = 1; number <= 2 * setting.count; ++number)
      text << fmt::format("\"{}@{}\"\n", number, images);
    if (!text.flush()) throw FileError(path, "cannot write");
  });
}

std::string BenchFiles::deflated() {
  return file("deflated.h5", [&](const std::string& path) {
    const hsize_t count = std::max<std::int64_t>(setting.count / 4, 1);
    const std::vector<hsize_t> image = {1, shape.ny, shape.nx};
    const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_chunk(creation, 3, image.data()));
    checked(H5Pset_shuffle(creation));
    checked(H5Pset_deflate(creation, 1));
    const Hdf5Handle output(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
    const std::array<hsize_t, 3> all = {count, shape.ny, shape.nx};
    const Hdf5Handle space(H5Screate_simple(3, all.data(), nullptr));
    const Hdf5Handle one_image(H5Screate_simple(3, image.data(), nullptr));
    const Hdf5Handle dataset(
        H5Dcreate2(output, "images", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    // Deflating is slow, so each particle's chunk is made once and then copied.
    for (hsize_t particle = 0; particle < std::min<hsize_t>(distinct_particles, count); ++particle) {
      std::array<hsize_t, 3> corner = {particle, 0, 0};
      checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, corner.data(), nullptr, image.data(), nullptr));
      checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, one_image, space, H5P_DEFAULT,
                       particles_.data() + particle * shape.size()));
      checked(H5Dflush(dataset));
      hsize_t size = 0;
      checked(H5Dget_chunk_storage_size(dataset, corner.data(), &size));
      std::vector<std::byte> chunk(size);
      std::uint32_t skipped = 0;
#if H5_VERSION_GE(2, 0, 0)
      std::size_t room = chunk.size();
      checked(H5Dread_chunk2(dataset, H5P_DEFAULT, corner.data(), &skipped, chunk.data(), &room));
#else
      checked(H5Dread_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped, chunk.data()));
#endif
      while ((corner[0] += distinct_particles) < count)
        checked(H5Dwrite_chunk(dataset, H5P_DEFAULT, skipped, corner.data(), size, chunk.data()));
    }
    checked(H5Fflush(output, H5F_SCOPE_LOCAL));
  });
}

std::string BenchFiles::movie(int compression) {
  return file(fmt::format("movie{}.tif", compression), [&](const std::string& path) {
    constexpr std::int64_t width = 4096;
    const std::int64_t in_frame = std::min<std::int64_t>(setting.count, 1024);
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(path.c_str(), "w8"), TIFFClose);
    const auto require = [&](bool done) {
      if (!done) throw FileError(path, "cannot write");
    };
    require(tiff != nullptr);
    for (std::int64_t first = 0; first + in_frame <= 2 * setting.count; first += in_frame) {
      throw_if_interrupted();
      const std::initializer_list<std::pair<std::uint32_t, std::int64_t>> fields = {
          {TIFFTAG_IMAGEWIDTH, width},        {TIFFTAG_IMAGELENGTH, in_frame * shape.size() / width},
          {TIFFTAG_BITSPERSAMPLE, 8},         {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK},
          {TIFFTAG_COMPRESSION, compression}, {TIFFTAG_ROWSPERSTRIP, shape.size() / width}};
      for (const auto& [tag, value] : fields)
        require(TIFFSetField(tiff.get(), tag, static_cast<int>(value)) != 0);
      for (std::uint32_t strip = 0; strip < in_frame; ++strip) {
        std::uint8_t* const image = &counts_[(first + strip) % distinct_particles * shape.size()];
        require(TIFFWriteEncodedStrip(tiff.get(), strip, image, shape.size()) >= 0);
      }
      require(TIFFWriteDirectory(tiff.get()) != 0);
    }
  });
}

bool BenchFiles::holds(std::int64_t first, std::span<const float> pixels) const {
  return repeats(particles_, first, pixels);
}

bool BenchFiles::holds(std::int64_t first, std::span<const std::uint8_t> pixels) const {
  return repeats(counts_, first, pixels);
}

}  // namespace imgcache::app
