add_library(imgcache_core STATIC core/bytes.cpp core/header.cpp core/pose.cpp core/shape.cpp)
target_include_directories(imgcache_core PUBLIC include)
target_compile_features(imgcache_core PUBLIC cxx_std_20)
imgcache_internal(imgcache_core)

add_subdirectory(io)
