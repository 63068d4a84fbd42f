# The first python3 on the PATH is often not the one that the system's packages serve.
function(has_test_modules result python)
  execute_process(COMMAND ${python} -c "import h5py, numpy, pytest" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(IMGCACHE_TEST_PYTHON python3 VALIDATOR has_test_modules
  DOC "A Python with pytest, numpy and h5py")
if(NOT IMGCACHE_TEST_PYTHON)
  message(STATUS "imgcache: the command's tests are disabled: no Python has pytest, numpy and h5py")
endif()

set(environment
  IMGCACHE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/imgcache IMGCACHE_SHARED=${IMGCACHE_SHARED} PYTHONDONTWRITEBYTECODE=1)
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "cli_\\1" name ${module})
  add_test(NAME ${name} COMMAND ${IMGCACHE_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${module})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" TIMEOUT 900 DISABLED $<NOT:$<BOOL:${IMGCACHE_TEST_PYTHON}>>)
endforeach()
