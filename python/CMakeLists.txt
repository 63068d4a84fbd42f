find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

# With nanobind's usual -Os, the linker could choose this module's slower copies of the library's inline functions.
nanobind_add_module(imgcache_python NB_SUPPRESS_WARNINGS NOMINSIZE
  binding/analysis.cpp binding/arithmetic.cpp binding/arrays.cpp binding/cache.cpp binding/files.cpp
  binding/headers.cpp binding/images.cpp binding/interpreter.cpp binding/jobs.cpp binding/matching.cpp
  binding/module.cpp binding/movies.cpp binding/operations.cpp binding/tables.cpp)
imgcache_options(imgcache_python)
target_compile_definitions(imgcache_python PRIVATE IMGCACHE_VERSION="${PROJECT_VERSION}")
target_link_libraries(imgcache_python PRIVATE imgcache::jobs)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)
target_link_options(imgcache_python PRIVATE LINKER:--version-script=${exports})
if(NOT DEFINED CMAKE_UNITY_BUILD)  # so that nanobind's headers are read once
  set_target_properties(imgcache_python PROPERTIES UNITY_BUILD ON)
endif()

# The build folder holds a whole package, for PYTHONPATH=build/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/imgcache)
set_target_properties(imgcache_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})
file(GLOB sources CONFIGURE_DEPENDS imgcache/*.py imgcache/*.pyi imgcache/py.typed)
add_custom_target(imgcache_python_sources
  COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${sources} ${package})
add_dependencies(imgcache_python imgcache_python_sources)
if(IMGCACHE_HAS_CUDA)
  file(WRITE ${package}/cuda_major.txt ${CUDAToolkit_VERSION_MAJOR})
else()
  file(REMOVE ${package}/cuda_major.txt)
endif()

if(SKBUILD)
  # The loader often does not know the folders of CUDA, of conda or of a cluster's modules.
  set_target_properties(imgcache_python imgcache_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS imgcache_python DESTINATION imgcache COMPONENT python)
  install(FILES ${package}/cuda_major.txt DESTINATION imgcache COMPONENT python OPTIONAL)
  install(TARGETS imgcache_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
