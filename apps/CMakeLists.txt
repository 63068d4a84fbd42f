find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(PNG 1.6 REQUIRED)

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
  crew/launch.cpp
  crew/parcel.cpp
  crew/resources.cpp
  crew/shared_pass.cpp
  crew/thread_crew.cpp
  devices.cpp
  footprint.cpp
  info.cpp
  pictures/canvas.cpp
  pictures/contact_sheet.cpp
  pictures/font.cpp
  pictures/plane.cpp
  report/charts.cpp
  report/galleries.cpp
  report/html.cpp
  report/report.cpp
  report/tally.cpp
  resume/checkpoint.cpp
  resume/job_identity.cpp
  resume/name_claim.cpp
  resume/saved_alignments.cpp
  resume/saved_iteration.cpp
  select.cpp
  show.cpp
  simulate.cpp
  simulation/phantom.cpp
  simulation/simulation.cpp
  support/class_counts.cpp
  support/command_line.cpp
  support/common_options.cpp
  support/completion.cpp
  support/file_flags.cpp
  support/flags.cpp
  support/hands.cpp
  support/input.cpp
  support/interrupt.cpp
  support/json.cpp
  support/messages.cpp
  support/outputs.cpp
  support/pose_output.cpp
  support/preprocessing_flags.cpp
  support/run.cpp
  support/tables.cpp
  support/watchdog.cpp
  transform.cpp)
imgcache_internal(imgcache_command)
set_target_properties(imgcache_command PROPERTIES OUTPUT_NAME imgcache)
target_include_directories(imgcache_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/processors)
target_link_libraries(imgcache_command PRIVATE
  imgcache::processors imgcache::imgcache CLI11::CLI11 HDF5::HDF5 nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB)

if(IMGCACHE_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  # A library of its own, so that nothing else is compiled with MPI's flags.
  add_library(imgcache_mpi OBJECT crew/mpi_crew.cpp)
  imgcache_internal(imgcache_mpi)
  target_include_directories(imgcache_mpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(imgcache_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(imgcache_mpi PRIVATE imgcache_core MPI::MPI_C)
  target_link_libraries(imgcache_command PRIVATE imgcache_mpi)
else()
  message(STATUS "imgcache: building without MPI")
  target_sources(imgcache_command PRIVATE crew/without_mpi.cpp)
endif()

# What --version lists.
set(cuda_feature no)
if(IMGCACHE_HAS_CUDA)
  set(cuda_feature "${CUDAToolkit_VERSION}, for ${IMGCACHE_ARCHITECTURES}")
endif()
set(mpi_feature no)
if(MPI_C_FOUND)
  set(mpi_feature ${MPI_C_VERSION})
endif()
set(features "CUDA: ${cuda_feature}\\nMPI: ${mpi_feature}\\nHDF5: ${HDF5_VERSION}")

# The parser runs once: optimising it further only slows the build.
set_source_files_properties(support/command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS "IMGCACHE_VERSION=\"${PROJECT_VERSION}\";IMGCACHE_FEATURES=\"${features}\"")
