imgcache_test(jobs_test SOURCES jobs_test.cpp picks_test.cpp LIBRARIES imgcache::jobs)
target_compile_definitions(jobs_test PRIVATE IMGCACHE_COMMAND="$<TARGET_FILE:imgcache_command>")
add_dependencies(jobs_test imgcache_command)
