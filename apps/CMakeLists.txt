find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(imgcache_command
  main.cpp
  align.cpp
  bench.cpp
  bench/bench_files.cpp
  bench/cache_workloads.cpp
  bench/file_workloads.cpp
  bench/workloads.cpp
  ccf.cpp
  ccf_matrix.cpp
  ccfx.cpp
  classify.cpp
  convert.cpp
  devices.cpp
  footprint.cpp
  info.cpp
  select.cpp
  simulate.cpp
  simulation/phantom.cpp
  simulation/simulation.cpp
  support/apply_poses.cpp
  support/command_line.cpp
  support/file_flags.cpp
  support/flags.cpp
  support/input.cpp
  support/interrupt.cpp
  support/json.cpp
  support/messages.cpp
  support/outputs.cpp
  support/pose_output.cpp
  support/preprocessing_flags.cpp
  support/run.cpp
  support/tables.cpp
  transform.cpp)
imgcache_internal(imgcache_command)
set_target_properties(imgcache_command PROPERTIES OUTPUT_NAME imgcache)
target_include_directories(imgcache_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(imgcache_command PRIVATE
  imgcache::processors imgcache::imgcache CLI11::CLI11 HDF5::HDF5 nlohmann_json::nlohmann_json)

# The parser runs once: optimising it further only slows the build.
set_source_files_properties(support/command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS IMGCACHE_VERSION="${PROJECT_VERSION}")
