# Gives one of the project's own targets its warnings and the common libraries.
function(imgcache_options target)
  target_link_libraries(${target} PRIVATE fmt::fmt imgcache_boost Threads::Threads)
  target_compile_definitions(${target} PRIVATE IMGCACHE_HAS_CUDA=$<BOOL:${IMGCACHE_HAS_CUDA}>)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xcompiler=-fno-math-errno>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # It warns falsely of adding a literal to a std::string.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  endif()
  # GCC warns falsely of moving Boost's small_vector.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-stringop-overread>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${IMGCACHE_WERROR})
  if(CMAKE_UNITY_BUILD OR IMGCACHE_COMBINE_KERNELS)  # once the target has all its sources
    cmake_language(EVAL CODE "cmake_language(DEFER CALL imgcache_choose_units ${target})")
  endif()
  if(CMAKE_UNITY_BUILD)
    # Each file then sees the local names of others, and is itself read as a header.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-shadow -Wno-subobject-linkage>)
  endif()
endfunction()

# The same, and the headers that are not public.
function(imgcache_internal target)
  imgcache_options(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/libimgcache)
endfunction()

# Adds sources whose kernels serve both the CPU and the GPU. Without CUDA they are plain C++.
function(imgcache_kernels target)
  target_sources(${target} PRIVATE ${ARGN})
  if(IMGCACHE_HAS_CUDA)
    return()
  endif()
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  if(CMAKE_UNITY_BUILD)  # a source with options of its own would stay alone
    target_compile_options(${target} PRIVATE -fno-math-errno)
  else()
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -fno-math-errno)
  endif()
endfunction()
