imgcache_test(tables_test SOURCES table_test.cpp LIBRARIES imgcache)
