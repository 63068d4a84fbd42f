imgcache_test(formats_test
  SOURCES eman_test.cpp hdf5_test.cpp list_test.cpp mrc_test.cpp output_test.cpp outside_files_test.cpp
  LIBRARIES imgcache_tables HDF5::HDF5)
