find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)  # its core.h has fmt::format only on request
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(ZLIB REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)

find_path(Boost_INCLUDE_DIR boost/intrusive/list.hpp REQUIRED)
add_library(imgcache_boost INTERFACE)
target_include_directories(imgcache_boost SYSTEM INTERFACE ${Boost_INCLUDE_DIR})

# Point these two at another library with FFTW's interface to replace it.
find_path(FFTW_INCLUDE_DIR fftw3.h REQUIRED)
find_library(FFTW_LIBRARY fftw3f REQUIRED)
add_library(imgcache_fftw INTERFACE)
target_include_directories(imgcache_fftw SYSTEM INTERFACE ${FFTW_INCLUDE_DIR})
target_link_libraries(imgcache_fftw INTERFACE ${FFTW_LIBRARY})

# Any BLAS with the C interface serves, if it may be called from several threads.
find_path(BLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
find_library(BLAS_LIBRARY NAMES openblas cblas blas REQUIRED)
add_library(imgcache_blas INTERFACE)
target_include_directories(imgcache_blas SYSTEM INTERFACE ${BLAS_INCLUDE_DIR})
target_link_libraries(imgcache_blas INTERFACE ${BLAS_LIBRARY})
