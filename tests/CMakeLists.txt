find_package(GTest REQUIRED)

add_library(imgcache_test_support INTERFACE)
target_include_directories(imgcache_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(imgcache_test_support INTERFACE GTest::gmock_main)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH checkout_parent)
set(IMGCACHE_SHARED ${checkout_parent}/shared CACHE PATH "Folder with outside test data; optional")

# imgcache_test(NAME SOURCES file... LIBRARIES target...)
function(imgcache_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  imgcache_internal(${name})
  target_link_libraries(${name} PRIVATE imgcache_test_support ${arg_LIBRARIES})
  # Test bodies are mostly assertion macros: optimising them further only slows the build.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT IMGCACHE_SHARED=${IMGCACHE_SHARED} TIMEOUT 900)
endfunction()

add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(cache)
add_subdirectory(processors)
add_subdirectory(cli)
if(IMGCACHE_EXAMPLES)
  add_subdirectory(examples)
endif()
