// libFuzzer's targets for the decoders of movies. An input is a few bytes that choose the layout, and then a
// stream. The kernels must give the host's pixels, and accept nothing that the host refuses.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "cache/both_decoders.hpp"

namespace imgcache::test {
namespace {

enum Tag { width = 256, height, bits, compression, predictor = 317, run_bits = 65007, x_bits, y_bits };

void compare_decoders(std::span<const std::uint8_t> stream, const std::map<int, std::size_t>& tags,
                      const OpenOptions& options, bool may_decline) {
  static const Device device = Device::parse("simulated");
  const auto path = std::filesystem::temp_directory_path() / ("imgcache-fuzz-" + std::to_string(getpid()));
  const std::string strip(stream.begin(), stream.end());
  std::ofstream(path, std::ios::binary) << tiff_with_strips({strip, strip}, tags);
  std::shared_ptr<detail::Reader> reader;
  try {
    reader = detail::open_reader(path, options);
  } catch (const Error&) {
    reader = nullptr;
  }
  std::filesystem::remove(path);
  if (!reader) return;
  const auto by_kernels = decoded_by_kernels(*reader, device);
  if ((by_kernels || !may_decline) && by_kernels != decoded_by_host(*reader)) std::abort();
}

}  // namespace

extern "C" {

int fuzz_eer(const std::uint8_t* data, std::size_t size) {
  if (size < 5) return 0;
  compare_decoders({data + 5, size - 5},
                   {{width, 1 + data[3] + 256 * (data[4] % 64)},
                    {height, 4},
                    {compression, 65000 + data[0] % 3},
                    {run_bits, 1 + data[1] % 13},
                    {x_bits, data[2] % 4},
                    {y_bits, data[2] / 4 % 4}},
                   {.eer_grouping = 1 + data[0] / 9 % 2, .eer_upsampling = 1 << data[0] / 3 % 3}, false);
  return 0;
}

int fuzz_lzw(const std::uint8_t* data, std::size_t size) {
  if (size < 3) return 0;
  compare_decoders({data + 3, size - 3},
                   {{width, 1 + data[1] + 256 * (data[2] % 64)},
                    {height, 1 + data[0] / 6 % 3},
                    {bits, 4 << data[0] % 3},
                    {compression, 5},
                    {predictor, 1 + data[0] / 3 % 2}},
                   {}, true);
  return 0;
}
}

}  // namespace imgcache::test
