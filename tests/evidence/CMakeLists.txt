imgcache_test(evidence_test
  SOURCES access_operations.cpp coherence_test.cpp fault_test.cpp lane.cpp lifetime_test.cpp model.cpp
    model_test.cpp setup_operations.cpp threads_test.cpp
  LIBRARIES imgcache_cache)
# fault_test.cpp makes these calls fail.
target_link_options(evidence_test PRIVATE LINKER:--wrap=malloc,--wrap=pwrite,--wrap=pread)
