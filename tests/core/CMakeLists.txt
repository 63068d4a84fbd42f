imgcache_test(core_test SOURCES core_test.cpp host_limits_test.cpp printable_test.cpp LIBRARIES imgcache_core)
