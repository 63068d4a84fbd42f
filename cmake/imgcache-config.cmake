# Gives imgcache::imgcache, imgcache::processors, imgcache::jobs and, where they were built, imgcache::mpi and
# imgcache::opengl.
include(${CMAKE_CURRENT_LIST_DIR}/imgcache-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/nvcc_standard.cmake)

foreach(imgcache_component IN LISTS imgcache_FIND_COMPONENTS)
  if(TARGET imgcache::${imgcache_component})
    set(imgcache_${imgcache_component}_FOUND TRUE)
  elseif(imgcache_FIND_REQUIRED_${imgcache_component})
    set(imgcache_FOUND FALSE)
    set(imgcache_NOT_FOUND_MESSAGE "This build of imgcache has no component ${imgcache_component}.")
  endif()
endforeach()
unset(imgcache_component)
