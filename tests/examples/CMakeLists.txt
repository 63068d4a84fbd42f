add_test(NAME example_align_stack COMMAND example_align_stack
  ${PROJECT_SOURCE_DIR}/data/particles.mrcs ${PROJECT_SOURCE_DIR}/data/references.mrcs aligned.mrcs)

# These check their own results, and exit with 77 where there is no GPU.
foreach(name IN ITEMS example_cuda_libraries example_pixel_functor example_pointer_kernel example_stack_kernel
                      example_texture_kernel)
  if(TARGET ${name})
    add_test(NAME ${name} COMMAND ${name})
    if(NOT "$ENV{IMGCACHE_REQUIRE_GPU}" STREQUAL "1")
      set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
    endif()
  endif()
endforeach()
