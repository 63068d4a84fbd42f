# Builds everything under the sanitizers that IMGCACHE_SANITIZE names. scripts/sanitize uses it.
if(IMGCACHE_SANITIZE)
  if(IMGCACHE_HAS_CUDA)
    message(FATAL_ERROR "IMGCACHE_SANITIZE needs -DIMGCACHE_CUDA=OFF: the CUDA driver does not run under them")
  endif()
  add_compile_options(-fsanitize=${IMGCACHE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)  # about a fence in Boost.Asio
  add_link_options(-fsanitize=${IMGCACHE_SANITIZE})
  if(IMGCACHE_TESTS)  # instrumented assertion macros take long to optimise
    cmake_language(DEFER CALL target_compile_options imgcache_test_support INTERFACE -O0)
  endif()
endif()

# Gives libFuzzer the coverage of all code. scripts/fuzz uses it.
if(IMGCACHE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()
