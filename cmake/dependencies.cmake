find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)  # its core.h has fmt::format only on request
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)

find_path(Boost_INCLUDE_DIR boost/intrusive/list.hpp REQUIRED)
add_library(imgcache_boost INTERFACE)
target_include_directories(imgcache_boost SYSTEM INTERFACE ${Boost_INCLUDE_DIR})

# Point these three at another library with FFTW's interface to replace it.
find_path(FFTW_INCLUDE_DIR fftw3.h REQUIRED)
find_library(FFTW_LIBRARY fftw3f REQUIRED)
find_library(FFTW_THREADS_LIBRARY fftw3f_threads REQUIRED)
add_library(imgcache_fftw INTERFACE)
target_include_directories(imgcache_fftw SYSTEM INTERFACE ${FFTW_INCLUDE_DIR})
target_link_libraries(imgcache_fftw INTERFACE ${FFTW_THREADS_LIBRARY} ${FFTW_LIBRARY})

# Any shared BLAS with the C interface serves, if it may be called from several threads. It is loaded when first needed.
find_path(BLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
find_library(BLAS_LIBRARY NAMES openblas cblas blas REQUIRED)
add_library(imgcache_blas INTERFACE)
target_include_directories(imgcache_blas SYSTEM INTERFACE ${BLAS_INCLUDE_DIR})
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${BLAS_LIBRARY} OUTPUT_VARIABLE blas_headers ERROR_QUIET)
if(NOT blas_headers MATCHES "SONAME +([^\n]+)")
  message(FATAL_ERROR "BLAS_LIBRARY must be a shared library, and objdump finds none in ${BLAS_LIBRARY}")
endif()
set(blas_file ${CMAKE_MATCH_1})
file(REAL_PATH ${BLAS_LIBRARY} blas_folder)
cmake_path(GET blas_folder PARENT_PATH blas_folder)
