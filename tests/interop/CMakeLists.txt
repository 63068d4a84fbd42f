imgcache_test(graphics_test SOURCES fake_graphics.cpp graphics_cache_test.cpp LIBRARIES imgcache_graphics)

if(NOT TARGET imgcache::opengl OR NOT TARGET OpenGL::EGL)
  return()
endif()

add_library(imgcache_headless_gl STATIC headless_gl.cpp)
imgcache_internal(imgcache_headless_gl)
target_include_directories(imgcache_headless_gl PUBLIC ..)
target_compile_definitions(imgcache_headless_gl PUBLIC GL_GLEXT_PROTOTYPES EGL_NO_X11)
target_link_libraries(imgcache_headless_gl PUBLIC imgcache::opengl OpenGL::EGL OpenGL::OpenGL)

target_sources(graphics_test PRIVATE gl_objects_test.cpp gl_stand_in_test.cpp)
target_link_libraries(graphics_test PRIVATE imgcache_headless_gl)

imgcache_test(opengl_gpu_test SOURCES opengl_gpu_test.cpp LIBRARIES imgcache_headless_gl imgcache::processors)
