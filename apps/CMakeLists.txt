find_package(CLI11 2.1 REQUIRED)
find_package(TIFF REQUIRED)

add_executable(imgcache_command
  main.cpp bench.cpp correlation_commands.cpp file_commands.cpp particle_commands.cpp process_command.cpp
  movie_commands.cpp register_command.cpp match_command.cpp extract_command.cpp project_command.cpp
  bench/bench_files.cpp bench/cache_workloads.cpp bench/file_workloads.cpp bench/operation_workloads.cpp
  bench/drift_workloads.cpp bench/match_workloads.cpp bench/raw_workloads.cpp bench/workloads.cpp
  support/command_line.cpp support/common_flags.cpp support/completion.cpp support/flags.cpp
  support/interrupt.cpp support/messages.cpp support/optics_flags.cpp support/watchdog.cpp)
imgcache_options(imgcache_command)
set_target_properties(imgcache_command PROPERTIES OUTPUT_NAME imgcache)
target_include_directories(imgcache_command PRIVATE .)
target_link_libraries(imgcache_command
  PRIVATE imgcache::jobs CLI11::CLI11 HDF5::HDF5 nlohmann_json::nlohmann_json TIFF::TIFF)

if(TARGET imgcache::mpi)
  # A library of its own, so that nothing else is compiled with MPI's flags.
  add_library(imgcache_command_mpi OBJECT support/with_mpi.cpp)
  imgcache_options(imgcache_command_mpi)
  target_include_directories(imgcache_command_mpi PRIVATE .)
  target_compile_definitions(imgcache_command_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(imgcache_command_mpi PRIVATE imgcache::mpi MPI::MPI_C)
  target_link_libraries(imgcache_command PRIVATE imgcache_command_mpi)
else()
  target_sources(imgcache_command PRIVATE support/without_mpi.cpp)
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
