// Movies that the device decodes, and frames that are larger than a pinned buffer.

#include <tiffio.h>

#include <fstream>
#include <random>

#include "cache/both_decoders.hpp"
#include "cache/cache_fixture.hpp"
#include "core/portable.hpp"
#include "support/files.hpp"

namespace imgcache::test {
namespace {

using detail::open_reader;

struct TiffLayout {
  Shape shape{701, 203};
  int strip_rows = 2;
  int bits = 8;
  bool predictor = false;
  const char* mode = "w";
  const char* description = "";
  double mean = 1;  ///< of the stored bytes
  int compression = COMPRESSION_LZW;
  int pages = 3;
};

class MovieTest : public CacheFixture {
 protected:
  std::string save(const std::string& bytes) {
    std::filesystem::remove(path_);
    std::ofstream(path_, std::ios::binary) << bytes;
    return path_;
  }

  std::string write_tiff(const TiffLayout& layout) {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(path_.c_str(), layout.mode), TIFFClose);
    std::poisson_distribution<int> counts(layout.mean);
    std::vector<std::uint8_t> drawn(1 << 18);
    for (std::uint8_t& byte : drawn) byte = static_cast<std::uint8_t>(counts(random));
    const std::int64_t row_bytes = detail::divide_up(layout.shape.nx * layout.bits, 8);
    for (int page = 0; page < layout.pages; ++page) {
      for (const auto& [tag, value] :
           std::map<int, std::int64_t>{{TIFFTAG_IMAGEWIDTH, layout.shape.nx},
                                       {TIFFTAG_IMAGELENGTH, layout.shape.ny},
                                       {TIFFTAG_BITSPERSAMPLE, layout.bits},
                                       {TIFFTAG_COMPRESSION, layout.compression},
                                       {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK},
                                       {TIFFTAG_ROWSPERSTRIP, layout.strip_rows}})
        TIFFSetField(tiff.get(), tag, static_cast<int>(value));
      if (layout.predictor) TIFFSetField(tiff.get(), TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
      TIFFSetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION, layout.description);
      for (int y = 0; y < layout.shape.ny; ++y) {
        const std::uint8_t* const first = &drawn[random() % (drawn.size() - row_bytes)];
        EXPECT_EQ(TIFFWriteScanline(tiff.get(), std::vector(first, first + row_bytes).data(), y), 1);
      }
      TIFFWriteDirectory(tiff.get());
    }
    return path_;
  }

  /// A frame of compression 65001, whose electrons are added to `counts`.
  std::string eer_frame(std::vector<std::uint8_t>& counts, double density) {
    std::string stream;
    std::size_t bit = 0;
    const auto put = [&](std::size_t value, int bits) {
      for (int i = 0; i < bits; ++i, ++bit) {
        stream.resize(bit / 8 + 1);
        stream.back() = static_cast<char>(stream.back() | (value >> i & 1) << bit % 8);
      }
    };
    std::bernoulli_distribution hit(density);
    int run = 0;
    for (std::uint8_t& count : counts) {
      if (hit(random)) {
        ++count;
        put(std::exchange(run, 0), 7), put(random(), 4);
      } else if (++run == 127) {
        put(std::exchange(run, 0), 7);
      }
    }
    put(run, 7);
    return stream;
  }

  std::string save_pages(const std::vector<std::string>& strips, Shape shape, int compression) {
    return save(tiff_with_strips(strips, {{TIFFTAG_IMAGEWIDTH, shape.nx},
                                          {TIFFTAG_IMAGELENGTH, shape.ny},
                                          {TIFFTAG_BITSPERSAMPLE, 8},
                                          {TIFFTAG_COMPRESSION, compression}}));
  }

  std::string first_strip(const TiffLayout& layout) {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(write_tiff(layout).c_str(), "r"), TIFFClose);
    std::string strip(TIFFRawStripSize(tiff.get(), 0), '\0');
    TIFFReadRawStrip(tiff.get(), 0, strip.data(), std::ssize(strip));
    return strip;
  }

  std::string damaged(std::string stream) {
    const std::size_t place = random() % stream.size();
    if (random() % 4 == 0) return stream.substr(0, place + 1);
    stream[place] = static_cast<char>(random());
    return stream;
  }

  static std::vector<std::byte> loaded(Cache& cache, const std::string& path,
                                       const OpenOptions& options = {}) {
    Context context(cache);
    const Stack images = open_stack(cache, path, options);
    const std::int64_t image_bytes = images.shape().size() * size_of(images.stored_type());
    std::vector<std::byte> pixels(images.size() * image_bytes);
    images.for_each_batch([&](const Stack& batch, std::int64_t first) {
      const StoredGuard guard = context.acquire(read_gpu_stored(batch));
      queue_of(context).copy(&pixels[first * image_bytes], guard.data(), batch.size() * image_bytes);
      context.synchronize();
    });
    return pixels;
  }

  std::mt19937 random{1};

 private:
  TemporaryFolder folder_;
  std::string path_ = folder_ / "movie.tif";
};

class Kernels : public MovieTest {};

TEST_P(Kernels, CountElectrons) {
  constexpr Shape shape{644, 411};
  std::vector<std::uint8_t> counts(shape.size());
  std::vector<std::string> frames;
  for (const double density : {0.0, 0.001, 0.03, 0.3, 1.0}) frames.push_back(eer_frame(counts, density));
  const std::string path = save_pages(frames, shape, 65001);
  const auto sum = decoded_by_kernels(*open_reader(path, {.eer_grouping = 5}), device());
  ASSERT_TRUE(sum);
  EXPECT_TRUE(std::ranges::equal(*sum, std::as_bytes(std::span(counts))));
  for (const int upsampling : {1, 2, 4}) {
    const auto reader = open_reader(path, {.eer_grouping = 2, .eer_upsampling = upsampling});
    EXPECT_TRUE(decoded_by_kernels(*reader, device()) == decoded_by_host(*reader).value()) << upsampling;
  }
}

TEST_P(Kernels, RefuseTheEerThatTheHostRefuses) {
  constexpr Shape shape{128, 100};
  std::vector<std::uint8_t> counts(shape.size());
  int refused = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const std::vector frames{eer_frame(counts, 0.02), damaged(eer_frame(counts, 0.1))};
    const auto reader = open_reader(save_pages(frames, shape, 65001));
    const auto expected = decoded_by_host(*reader);
    EXPECT_TRUE(decoded_by_kernels(*reader, device()) == expected) << trial;
    refused += expected ? 0 : 1;
  }
  EXPECT_GT(refused, 50);
}

TEST_P(Kernels, DecodeLzw) {
  for (int number = 0; const TiffLayout& layout : std::vector<TiffLayout>{
                           {},
                           {.strip_rows = 1, .predictor = true},
                           {.strip_rows = 203},
                           {.strip_rows = 150, .predictor = true, .mean = 100},
                           {.shape = {3000, 3000}, .strip_rows = 3000, .mean = 1e-7, .pages = 1},
                           {.strip_rows = 203, .mean = 0.02},
                           {.bits = 16, .mode = "w8b"},
                           {.strip_rows = 64, .bits = 16, .predictor = true, .mode = "wb", .mean = 100},
                           {.bits = 16, .predictor = true, .description = "ImageJ=1.53\n"},
                           {.bits = 4, .mean = 100},
                           {.predictor = true, .description = "SerialEMCCD, 4 bits packed", .mean = 100},
                           {.shape = {1, 1}}}) {
    const auto reader = open_reader(write_tiff(layout));
    EXPECT_TRUE(decoded_by_kernels(*reader, device()) == decoded_by_host(*reader).value()) << number;
    ++number;
  }
}

TEST_P(Kernels, AcceptNoLzwThatTheHostRefuses) {
  constexpr Shape shape{400, 300};
  const std::string strip = first_strip({.shape = shape, .strip_rows = 300, .pages = 1});
  int refused = 0;
  int accepted = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const auto reader = open_reader(save_pages({damaged(strip)}, shape, COMPRESSION_LZW));
    const auto found = decoded_by_kernels(*reader, device());
    EXPECT_TRUE(!found || found == decoded_by_host(*reader)) << trial;
    ++(found ? accepted : refused);
  }
  EXPECT_GT(refused, 20);
  EXPECT_GT(accepted, 5);
}

TEST_P(Kernels, TakeTheirScratchFromTheBudget) {
  const std::string path = write_tiff({.pages = 1});
  const auto expected = decoded_by_host(*open_reader(path)).value();
  const std::int64_t bytes = std::ssize(expected);
  EXPECT_TRUE(loaded(cache(), path) == expected);
  EXPECT_GT(cache().counters().peak_bytes, 2 * bytes);
  EXPECT_EQ(cache().counters().used_bytes, 0);
  Cache small({.device = device(), .gpu_memory = 2 * bytes});
  EXPECT_TRUE(loaded(small, path) == expected);
  EXPECT_EQ(small.counters().peak_bytes, bytes);
}

IMGCACHE_TEST_ON(Kernels, "simulated", "cuda");

class Movies : public MovieTest {};

TEST_P(Movies, LoadInChunks) {
  Cache small({.device = device(), .gpu_memory = 100_MiB});
  const std::string path = write_tiff({.pages = 5});
  for (const std::string slice : {"", "[:, ::-1]", "[::-1]", "[:, :, ::-1]", "[1:]"})
    EXPECT_TRUE(loaded(small, path + slice) == decoded_by_host(*open_reader(path + slice))) << slice;
}

TEST_P(Movies, NameADamagedPage) {
  constexpr Shape shape{400, 300};
  const std::string strip = first_strip({.shape = shape, .strip_rows = 300, .pages = 1});
  const std::string path = save_pages({strip, strip.substr(0, 9000), strip}, shape, COMPRESSION_LZW);
  EXPECT_THAT([&] { loaded(cache(), path); },
              testing::ThrowsMessage<FileError>(testing::HasSubstr(path + ": cannot read page 1")));
}

TEST_P(Movies, LoadFramesLargerThanABufferByRows) {
  const std::string path = write_tiff({.shape = {4301, 3990},
                                       .strip_rows = 7,
                                       .bits = 4,
                                       .mean = 100,
                                       .compression = COMPRESSION_NONE,
                                       .pages = 2});
  for (const TiffRows rows : {TiffRows::top, TiffRows::bottom}) {
    const auto reader = open_reader(path, {.tiff_rows = rows});
    EXPECT_TRUE(reader->divides_into_rows());
    EXPECT_TRUE(loaded(cache(), path, {.tiff_rows = rows}) == decoded_by_host(*reader));
  }
}

IMGCACHE_TEST_ON_EACH_DEVICE(Movies);

}  // namespace
}  // namespace imgcache::test
