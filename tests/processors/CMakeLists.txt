file(GLOB folder_tests CONFIGURE_DEPENDS classes/*_test.cpp matching/*_test.cpp ops/*_test.cpp)
imgcache_test(processors_test
  SOURCES align_test.cpp average_test.cpp correlation_test.cpp eman2_test.cpp
          every_processor_test.cpp footprint_test.cpp geometry_test.cpp peaks_test.cpp plans_test.cpp
          optics_test.cpp pressure_test.cpp stopping_test.cpp usage_test.cpp
          drift_test.cpp estimate_ctf_test.cpp gain_test.cpp motion_test.cpp power_spectrum_test.cpp
          precision_test.cpp shifts_test.cpp tuned_maps_test.cpp ${folder_tests}
          fixture.cpp oracles.cpp processor_list.cpp samples.cpp
  LIBRARIES imgcache::processors HDF5::HDF5)

target_include_directories(processors_test PRIVATE ${PROJECT_SOURCE_DIR}/processors)

# A program of its own, as it forks, which a process that has used a GPU should not.
imgcache_test(host_program_test SOURCES host_program_test.cpp LIBRARIES imgcache::processors imgcache_fftw)

# The direct sums are most of the suite's running time.
set_source_files_properties(oracles.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# The kernels that older cards would choose, on the card that is there.
if(IMGCACHE_HAS_CUDA)
  foreach(capability 70 75 80 86)
    add_test(NAME processors_as_${capability}
      COMMAND processors_test --gtest_brief=1
              --gtest_filter=Ccf.*cuda:TunedMaps.*cuda:Footprint.*cuda:Matching.*cuda:Shifts.*cuda)
    set_tests_properties(processors_as_${capability} PROPERTIES ENVIRONMENT IMGCACHE_MAX_CAPABILITY=${capability})
  endforeach()
endif()
