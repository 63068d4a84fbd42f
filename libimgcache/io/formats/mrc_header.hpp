#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace imgcache::detail {

/// The first 1024 bytes of an MRC file, under the names of the 2014 standard.
struct MrcHeader {
  std::array<std::int32_t, 3> n;  ///< columns, rows, sections
  std::int32_t mode;
  std::array<std::int32_t, 3> nstart;
  std::array<std::int32_t, 3> m;  ///< samples of the cell along x, y, z
  std::array<float, 3> cella;
  std::array<float, 3> cellb;
  std::array<std::int32_t, 3>
      axes;  ///< mapc, mapr, maps: which of x = 1, y = 2, z = 3 each of `n` runs along
  float dmin;
  float dmax;
  float dmean;
  std::int32_t ispg;
  std::int32_t nsymbt;
  std::array<std::int32_t, 3> unused_before_version;
  std::int32_t nversion;
  std::array<std::int32_t, 10> unused_before_imod;
  std::int32_t imod_stamp;
  std::int32_t imod_flags;
  std::array<std::int32_t, 9> unused_before_origin;
  std::array<float, 3> origin;
  std::array<char, 4> map;
  std::array<std::uint8_t, 4> machst;
  float rms;
  std::int32_t nlabl;
  std::array<char, 800> labels;

  static constexpr std::array<char, 4> map_tag = {'M', 'A', 'P', ' '};
  static constexpr std::size_t label_length = 80;
  static constexpr std::string_view own_label = "Written by imgcache";
  static constexpr std::uint8_t big_endian_stamp = 0x11;
  static constexpr std::uint8_t little_endian_stamp = 0x44;
  static constexpr std::int32_t imod_mark = 1146047817;
  static constexpr std::int32_t version_2014 = 20140;
  static constexpr std::int32_t first_volume_stack_ispg = 401;
  static constexpr std::int32_t last_volume_stack_ispg = 630;
};
static_assert(sizeof(MrcHeader) == 1024);

}  // namespace imgcache::detail
