#pragma once

#include <cblas.h>

namespace imgcache::detail {

/// Loads the BLAS and, under a limit on memory, sets its buffers aside. Throws OutOfMemory or
/// DeviceUnavailable.
void prepare_blas();

/// One thread's turn to call the BLAS, after prepare_blas(). It may have to wait for another's.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();

  decltype(cblas_sgemm)* const sgemm;
};

}  // namespace imgcache::detail
