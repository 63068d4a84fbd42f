# Sets CODE to the first C++ block of a page, and INCLUDES to its #include lines, which CODE then lacks.
function(read_example page)
  set(path ${PROJECT_SOURCE_DIR}/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  if(NOT text MATCHES "```cpp\n((#include[^\n]*\n)*)([^`]*)```")
    message(FATAL_ERROR "${page} has no C++ example")
  endif()
  set(INCLUDES "${CMAKE_MATCH_1}" PARENT_SCOPE)
  set(CODE "${CMAKE_MATCH_3}" PARENT_SCOPE)
endfunction()

read_example(README.md)
file(CONFIGURE OUTPUT readme.cpp CONTENT "@INCLUDES@@CODE@" @ONLY)
add_executable(readme_example ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
target_link_libraries(readme_example PRIVATE imgcache::processors)

read_example(docs/batch.md)
file(CONFIGURE OUTPUT batch.cpp CONTENT "@INCLUDES@@CODE@" @ONLY)
add_executable(batch_example ${CMAKE_CURRENT_BINARY_DIR}/batch.cpp)
target_link_libraries(batch_example PRIVATE imgcache::jobs)

read_example(docs/tables.md)
file(CONFIGURE OUTPUT tables.cpp CONTENT "@INCLUDES@@CODE@" @ONLY)
add_executable(tables_example ${CMAKE_CURRENT_BINARY_DIR}/tables.cpp)
target_link_libraries(tables_example PRIVATE imgcache::processors)

# The fragments are only compiled. Those of the table are each a cell that is a whole call.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/eman2.md)
file(READ ${PROJECT_SOURCE_DIR}/docs/eman2.md table)
string(REGEX MATCHALL "` \\| `[^`]*`" calls "${table}")
list(TRANSFORM calls REPLACE "^` \\| `(.*)`$" "static_cast<void>(\\1)")
list(JOIN calls ";\n" CODE)
configure_file(eman2.cpp.in eman2.cpp @ONLY)
add_library(docs_fragments OBJECT ${CMAKE_CURRENT_BINARY_DIR}/eman2.cpp)
target_link_libraries(docs_fragments PRIVATE imgcache::processors)
if(IMGCACHE_HAS_CUDA)
  read_example(docs/cache.md)
  set(CACHE_CODE "${CODE}")
  read_example(docs/opengl.md)
  configure_file(kernels.cu.in kernels.cu @ONLY)
  target_sources(docs_fragments PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
endif()

add_test(NAME docs COMMAND ${IMGCACHE_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(docs PROPERTIES
  ENVIRONMENT "IMGCACHE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/imgcache;PYTHONDONTWRITEBYTECODE=1"
  TIMEOUT 900 DISABLED $<NOT:$<BOOL:${IMGCACHE_TEST_PYTHON}>>)
