#pragma once

#include <array>
#include <utility>

namespace imgcache::detail {

/// The first 1024 bytes of the header of a SPIDER file, or of one image of a stack, under SPIDER's names.
struct SpiderHeader {
  float nz;
  float ny;
  float irec;  ///< records of one image, with its header
  float unused_before_iform;
  float iform;
  float imami;  ///< 1 if the four statistics are known
  float fmax;
  float fmin;
  float av;
  float sig;
  float unused_before_nx;
  float nx;
  float labrec;  ///< records in the header
  float iangle;  ///< 1 if the angles are known
  float phi;
  float theta;
  float gamma;
  float xoff;
  float yoff;
  float zoff;
  float scale;
  float labbyt;  ///< bytes in the header
  float lenbyt;  ///< bytes in a record, which is a row
  float istack;  ///< positive in a stack's own header, and negative in an indexed stack's
  float inuse;
  float maxim;   ///< the highest image's number
  float imgnum;  ///< an image's number from 1, or 0 if its place is unused
  std::array<float, 10> unused_before_pixsiz;
  float pixsiz;
  std::array<float, 178> rest;
  std::array<char, 160> title;

  static constexpr float image_form = 1;
  static constexpr float volume_form = 3;
};
static_assert(sizeof(SpiderHeader) == 1024);

/// The angles and shifts, under the keys that EMAN2 gives them. Programs differ on what they mean.
inline constexpr std::array<std::pair<const char*, float SpiderHeader::*>, 6> spider_geometry = {{
    {"SPIDER.phi", &SpiderHeader::phi},
    {"SPIDER.theta", &SpiderHeader::theta},
    {"SPIDER.gamma", &SpiderHeader::gamma},
    {"SPIDER.dx", &SpiderHeader::xoff},
    {"SPIDER.dy", &SpiderHeader::yoff},
    {"SPIDER.dz", &SpiderHeader::zoff},
}};

}  // namespace imgcache::detail
