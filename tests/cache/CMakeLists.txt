imgcache_test(cache_test
  SOURCES card_support_test.cpp computed_source_test.cpp control_test.cpp copy_test.cpp cost_model_test.cpp
          eviction_test.cpp external_test.cpp failure_test.cpp image_test.cpp narrow_test.cpp policy_test.cpp
          seams_test.cpp simulator_test.cpp stack_test.cpp stream_test.cpp tiers_test.cpp unseen_writes_test.cpp
          view_test.cpp waiting_test.cpp
  LIBRARIES imgcache::imgcache)

find_package(TIFF REQUIRED)
imgcache_test(decoding_test SOURCES decoding_test.cpp LIBRARIES imgcache::imgcache TIFF::TIFF)
