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

# Puts each source into the first unit that has none of its names.
function(imgcache_choose_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    if(IMGCACHE_HAS_CUDA AND source MATCHES "\\.cu$")  # nvcc has hung on combined files
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source)
    imgcache_declared_names(names ${source})
    list(JOIN names | any_name)
    set(unit 0)
    while(names AND ";${names_in_${unit}};" MATCHES ";(${any_name});")
      math(EXPR unit "${unit} + 1")
    endwhile()
    list(APPEND names_in_${unit} ${names})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
