# Sets IMGCACHE_HAS_CUDA, and enables the language if it is true.
set(IMGCACHE_HAS_CUDA OFF)

if(IMGCACHE_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND)
    set(IMGCACHE_HAS_CUDA ON)
  endif()
endif()

if(IMGCACHE_HAS_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  # Clusters build on a node without the GPU, so "native" is no default. Machine code serves the later cards of its
  # family too. All others compile the PTX of 9.0, which needs a driver as new as the toolkit.
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)  # Blackwell
      list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  enable_language(CUDA)
  include(${CMAKE_CURRENT_LIST_DIR}/nvcc_standard.cmake)

  # What a card is checked against at run time. Of a word such as "all", only nvcc knows the meaning.
  set(IMGCACHE_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})
  if(IMGCACHE_ARCHITECTURES STREQUAL native AND CMAKE_CUDA_ARCHITECTURES_NATIVE)
    set(IMGCACHE_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  endif()
  list(JOIN IMGCACHE_ARCHITECTURES " " IMGCACHE_ARCHITECTURES)
  message(STATUS "imgcache: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")
else()
  message(STATUS "imgcache: building without CUDA")
endif()
