# The libraries that are installed. They are linked from the objects of the static ones, and hide their dependencies.

# imgcache_shared_library(TARGET FILE_NAME PARTS static_target... LIBRARIES target...)
function(imgcache_shared_library target file_name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "PARTS;LIBRARIES")
  list(TRANSFORM arg_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  target_link_libraries(${target} PRIVATE "$<BUILD_INTERFACE:${arg_LIBRARIES}>")
  target_compile_features(${target} INTERFACE cxx_std_20)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  # Options gain fields from release to release, so only sources stay compatible.
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    OUTPUT_NAME ${file_name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/shared
    LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
endfunction()

# One library holds the processors and the jobs too, so that they and the cache share one CUDA runtime, with its last error.
imgcache_shared_library(imgcache_shared imgcache
  PARTS imgcache_core imgcache_formats imgcache_tables imgcache_cache imgcache imgcache_graphics imgcache_processors
    imgcache_jobs
  LIBRARIES imgcache_graphics imgcache_jobs)
set_target_properties(imgcache_shared PROPERTIES EXPORT_NAME imgcache)

set(shared_libraries imgcache_shared)
foreach(part processors jobs)
  add_library(imgcache_shared_${part} INTERFACE)
  target_link_libraries(imgcache_shared_${part} INTERFACE imgcache_shared)
  set_target_properties(imgcache_shared_${part} PROPERTIES EXPORT_NAME ${part})
  list(APPEND shared_libraries imgcache_shared_${part})
endforeach()

# This one is apart, so that other programs do not load MPI.
if(TARGET imgcache_mpi)
  imgcache_shared_library(imgcache_shared_mpi imgcache_mpi PARTS imgcache_mpi LIBRARIES fmt::fmt MPI::MPI_C)
  target_link_libraries(imgcache_shared_mpi PUBLIC imgcache_shared)
  set_target_properties(imgcache_shared_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN)
  list(APPEND shared_libraries imgcache_shared_mpi)
endif()

# This one is apart, because a cluster's nodes often lack OpenGL.
if(TARGET imgcache_opengl)
  imgcache_shared_library(imgcache_shared_opengl imgcache_opengl
    PARTS imgcache_opengl
    LIBRARIES fmt::fmt OpenGL::OpenGL $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)
  target_link_libraries(imgcache_shared_opengl PUBLIC imgcache_shared)
  set_target_properties(imgcache_shared_opengl PROPERTIES EXPORT_NAME opengl INSTALL_RPATH $ORIGIN)
  list(APPEND shared_libraries imgcache_shared_opengl)
endif()
