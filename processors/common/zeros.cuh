#pragma once

#include "device/launch.cuh"

namespace imgcache::detail {

template <class T>
struct WriteZeros {
  T* to;

  IMGCACHE_PORTABLE void operator()(Site site) const { to[site.flat] = 0; }
};

}  // namespace imgcache::detail
