# Every build compiles the targets, so that they keep up with the parsers. scripts/fuzz links and runs them.
add_library(imgcache_fuzz_targets OBJECT targets.cpp)
imgcache_internal(imgcache_fuzz_targets)
target_link_libraries(imgcache_fuzz_targets PRIVATE imgcache_tables)
if(NOT IMGCACHE_FUZZ)
  return()
endif()

foreach(name mrc spider star lst cs csv ctf slice tiff_description)
  add_executable(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE imgcache_fuzz_targets)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--defsym=LLVMFuzzerTestOneInput=fuzz_${name})
endforeach()
