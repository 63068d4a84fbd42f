# It borrows the tests' headless OpenGL context.
if(IMGCACHE_HAS_CUDA AND TARGET imgcache_headless_gl)
  add_executable(opengl_bench opengl_bench.cpp)
  imgcache_internal(opengl_bench)
  target_link_libraries(opengl_bench PRIVATE imgcache_headless_gl CUDA::cudart_static)
endif()

add_executable(fftw_baseline fftw_baseline.cpp)
imgcache_internal(fftw_baseline)
target_link_libraries(fftw_baseline PRIVATE imgcache_fftw)
