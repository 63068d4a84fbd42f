# Gives one of the project's own targets its warnings and the headers that are not public.
function(imgcache_internal target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/libimgcache)
  target_link_libraries(${target} PRIVATE fmt::fmt imgcache_boost Threads::Threads)
  target_compile_definitions(${target} PRIVATE IMGCACHE_HAS_CUDA=$<BOOL:${IMGCACHE_HAS_CUDA}>)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xcompiler=-fno-math-errno>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${IMGCACHE_WERROR})
endfunction()

# Adds sources whose kernels serve both the CPU and the GPU. Without CUDA they are plain C++.
function(imgcache_kernels target)
  target_sources(${target} PRIVATE ${ARGN})
  if(NOT IMGCACHE_HAS_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -fno-math-errno)
  endif()
endfunction()
