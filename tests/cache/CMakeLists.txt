imgcache_test(cache_test
  SOURCES eviction_test.cpp failure_test.cpp image_test.cpp simulator_test.cpp stack_test.cpp
  LIBRARIES imgcache::imgcache)
