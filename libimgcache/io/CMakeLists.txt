# Not find_package(): on Debian it reports a faulty installation where the Python bindings are absent.
find_path(IMATH_INCLUDE_DIR Imath/half.h REQUIRED)
find_library(IMATH_LIBRARY Imath REQUIRED)
find_package(TIFF 4.5 REQUIRED)

add_library(imgcache_formats STATIC
  header_losses.cpp open_reader.cpp open_writer.cpp output_format.cpp pixel_type.cpp
  signature.cpp skipping.cpp
  file/file_copy.cpp file/file_name.cpp file/file_stamp.cpp file/gzip_content.cpp file/input_file.cpp
  file/output_file.cpp file/text_file.cpp file/update_lock.cpp
  hdf5/addition.cpp hdf5/api.cpp hdf5/attributes.cpp hdf5/catalogue.cpp hdf5/dataset_in_use.cpp
  hdf5/deflated_chunk.cpp hdf5/deflated_dataset.cpp hdf5/driver.cpp hdf5/input.cpp hdf5/links.cpp hdf5/raw_files.cpp
  hdf5/target.cpp hdf5/virtual_dataset.cpp
  formats/eman_conventions.cpp formats/eman_reader.cpp formats/eman_writer.cpp formats/hdf5_reader.cpp
  formats/hdf5_writer.cpp formats/mrc_layout.cpp formats/mrc_reader.cpp formats/mrc_writer.cpp
  formats/spider_reader.cpp formats/spider_writer.cpp formats/tiff_input.cpp formats/tiff_page.cpp
  formats/tiff_reader.cpp formats/tiff_writer.cpp
  lists/image_list.cpp lists/joined_reader.cpp lists/list_reader.cpp lists/listed_paths.cpp lists/listed_reader.cpp
  lists/listed_stacks.cpp lists/lst_json.cpp lists/lst_list.cpp lists/star_list.cpp lists/star_tables.cpp
  lists/views.cpp)
target_link_libraries(imgcache_formats PUBLIC imgcache_core
  PRIVATE HDF5::HDF5 ${IMATH_LIBRARY} nlohmann_json::nlohmann_json TIFF::TIFF ZLIB::ZLIB)
imgcache_internal(imgcache_formats)
target_include_directories(imgcache_formats SYSTEM PRIVATE ${IMATH_INCLUDE_DIR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(imgcache_formats PRIVATE pixel_type_f16c.cpp)
  target_compile_definitions(imgcache_formats PRIVATE IMGCACHE_HAS_F16C)
  set_source_files_properties(pixel_type_f16c.cpp PROPERTIES COMPILE_OPTIONS -mf16c)
endif()
