add_library(imgcache_core STATIC
  core/axes.cpp core/bytes.cpp core/collectives.cpp core/encoding.cpp core/forks.cpp core/header.cpp core/eman_ctf.cpp
  core/host_limits.cpp core/interruption.cpp core/leftovers.cpp core/moments.cpp core/number_type.cpp core/pages.cpp
  core/gathered_bytes.cpp core/pose.cpp core/printable.cpp core/shape.cpp core/periodic_check.cpp core/workers.cpp)
target_include_directories(imgcache_core PUBLIC include)
target_compile_features(imgcache_core PUBLIC cxx_std_20)
imgcache_internal(imgcache_core)
target_compile_options(imgcache_core PRIVATE -fopenmp-simd)  # lets sums vectorise, and needs no OpenMP runtime

# Not find_package(): on Debian it reports a faulty installation where the Python bindings are absent.
find_path(IMATH_INCLUDE_DIR Imath/half.h REQUIRED)
find_library(IMATH_LIBRARY Imath REQUIRED)
target_include_directories(imgcache_core SYSTEM PRIVATE ${IMATH_INCLUDE_DIR})
target_link_libraries(imgcache_core PRIVATE ${IMATH_LIBRARY})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(imgcache_core PRIVATE core/number_type_f16c.cpp)
  target_compile_definitions(imgcache_core PRIVATE IMGCACHE_HAS_F16C)
  set_source_files_properties(core/number_type_f16c.cpp PROPERTIES COMPILE_OPTIONS -mf16c)
endif()

add_subdirectory(io)
add_subdirectory(tables)

# Devices, the cache and images, which need no file format.
add_library(imgcache_cache STATIC
  device/card_support.cpp device/device.cpp device/host_backend.cpp device/page_lock.cpp device/queue.cpp
  device/simulator.cpp device/stream.cpp
  cache/acquisition.cpp cache/acquisition_copies.cpp cache/acquisition_room.cpp cache/cache.cpp cache/decoding.cpp
  cache/entry_guard.cpp
  cache/ledger.cpp cache/ledger_text.cpp cache/memory.cpp cache/policies.cpp cache/prefetcher.cpp
  cache/spill_file.cpp cache/store.cpp cache/store_derived.cpp cache/store_eviction.cpp cache/transfers.cpp
  image/batches.cpp image/concatenate.cpp image/context.cpp image/copy.cpp image/epoch.cpp image/external.cpp
  image/fetch.cpp image/header_source.cpp
  image/pixel_kernel.cpp image/require.cpp image/guard_state.cpp image/image.cpp image/map_image.cpp image/image_state.cpp image/piece.cpp
  image/stack.cpp image/stack_state.cpp image/step.cpp)
imgcache_kernels(imgcache_cache cache/eer_decoding.cu cache/inflation.cu cache/lzw_decoding.cu cache/widen.cu
  image/arithmetic.cu image/select.cu image/statistics.cu)
imgcache_internal(imgcache_cache)
target_link_libraries(imgcache_cache PUBLIC imgcache_core PRIVATE ${CMAKE_DL_LIBS} ZLIB::ZLIB)
if(IMGCACHE_HAS_CUDA)
  target_sources(imgcache_cache PRIVATE device/cuda_array.cpp device/cuda_backend.cpp device/cuda_calls.cpp
    device/cuda_queue.cpp)
  target_link_libraries(imgcache_cache PRIVATE CUDA::cudart_static)
  set_source_files_properties(device/cuda_backend.cpp PROPERTIES
    COMPILE_DEFINITIONS IMGCACHE_ARCHITECTURES="${IMGCACHE_ARCHITECTURES}")
endif()

add_library(imgcache STATIC io/open_stack.cpp io/stack_writer.cpp tables/stack_file.cpp tables/table_stacks.cpp)
add_library(imgcache::imgcache ALIAS imgcache)
imgcache_internal(imgcache)
target_link_libraries(imgcache PUBLIC imgcache_cache PRIVATE imgcache_tables)

add_subdirectory(interop)
