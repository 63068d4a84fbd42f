// The kernels of one block for the boxes in common use.

#include "correlation/whole_image.cuh"

namespace imgcache::detail {

bool write_common_maps(const Executor& executor, const MapProblem& problem) {
  return write_whole_maps<Box<48>, Box<56>, Box<60>, Box<64>, Box<72>, Box<80>, Box<84>, Box<88>, Box<90>,
                          Box<96>, Box<100>, Box<104>, Box<108>, Box<112>, Box<120>, Box<128>, Box<132>,
                          Box<140>, Box<144>, Box<150>, Box<156>, Box<160>, Box<168>, Box<176>, Box<180>,
                          Box<192>, Box<196>, Box<200>, Box<208>, Box<216>, Box<224>, PlaneBox<64>,
                          PlaneBox<128>>(executor, problem);
}

}  // namespace imgcache::detail
