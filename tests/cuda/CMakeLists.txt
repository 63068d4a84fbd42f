imgcache_test(cuda_test
  SOURCES current_context_test.cpp exit_test.cpp memory_test.cpp streams_test.cpp
  LIBRARIES imgcache::processors CUDA::cudart_static)

# It measures and fills the card's memory.
set_tests_properties(cuda_test PROPERTIES RUN_SERIAL ON)
