# With CMAKE_UNITY_BUILD, a target's sources are read in a few combined units, so that the headers, which take most
# of the time, are read once for each. Files that declare the same name go into different units.

# Sets RESULT to the names that a file declares at namespace scope, where clang-format starts lines unindented.
function(imgcache_declared_names result path)
  file(READ ${path} text)
  string(REGEX REPLACE "\n(namespace|using namespace) [^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n[A-Za-z]+Summary run[(][^\n]*" "" text "${text}")  # each job has an overload
  # Mark whatever can follow a name, and drop the rest of the line.
  string(REGEX REPLACE "( final| : | = | {|[[({;])[^\n]*" "@" text "${text}")
  string(REPLACE "]" "" text "${text}")
  string(REGEX MATCHALL "\n[A-Za-z][^\n]* [A-Za-z_][A-Za-z_0-9]*@" names "${text}")
  list(TRANSFORM names REPLACE "^.* (.*)@$" "\\1")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# CMake combines CUDA sources only from 3.31 on. nvcc 13.0 can hang on such a unit if a function in it has a
# using-directive, so scripts/lint refuses those.
function(imgcache_combine_cuda target unit)
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
  list(JOIN ARGN "\"\n#include \"" includes)
  file(CONFIGURE OUTPUT ${target}_${unit}.cu CONTENT "#include \"@includes@\"\n" @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}_${unit}.cu)
endfunction()

# Puts each source into the first unit that has none of its names.
function(imgcache_choose_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  set(cuda_count 0)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    imgcache_declared_names(names ${source})
    list(JOIN names | any_name)
    set(unit 0)
    set(is_cuda OFF)
    if(IMGCACHE_HAS_CUDA AND source MATCHES "\\.cu$")  # a dozen in each unit, so that several cores have work
      set(is_cuda ON)
      math(EXPR unit "100 + ${cuda_count} / 12")
      math(EXPR cuda_count "${cuda_count} + 1")
    endif()
    while(names AND ";${names_in_${unit}};" MATCHES ";(${any_name});")
      math(EXPR unit "${unit} + 1")
    endwhile()
    list(APPEND names_in_${unit} ${names})
    if(is_cuda)
      list(APPEND cuda_units ${unit})
      list(APPEND sources_in_${unit} ${source})
    else()
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES cuda_units)
  foreach(unit IN LISTS cuda_units)
    imgcache_combine_cuda(${target} ${unit} ${sources_in_${unit}})
  endforeach()
endfunction()
