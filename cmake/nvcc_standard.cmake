# Debian 12's CMake does not know that nvcc has C++20. The cache tells the projects that use imgcache too.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
endif()
