# An outside project with kernels of its own: tests/package/installed copies the examples' here.
cmake_minimum_required(VERSION 3.25)
project(kernels LANGUAGES CXX CUDA)

find_package(imgcache 0.1 REQUIRED)

foreach(name IN ITEMS pointer_kernel stack_kernel texture_kernel)
  add_executable(${name} ${name}.cu)
  target_link_libraries(${name} PRIVATE imgcache::imgcache)
endforeach()
