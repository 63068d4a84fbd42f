find_package(Iconv REQUIRED)  # part of glibc, but conda has its own
find_package(nlohmann_json 3 REQUIRED)
find_package(TIFF 4.5 REQUIRED)

add_library(imgcache_formats STATIC
  deflated_chunk.cpp deflated_dataset.cpp eman_conventions.cpp eman_reader.cpp eman_writer.cpp
  hdf5_api.cpp hdf5_attributes.cpp hdf5_input.cpp hdf5_output.cpp hdf5_reader.cpp hdf5_writer.cpp
  hdf5_addition.cpp hdf5_catalogue.cpp hdf5_claim.cpp hdf5_driver.cpp hdf5_links.cpp hdf5_raw_files.cpp hdf5_virtual.cpp
  hdf5_target.cpp
  file_copy.cpp file_stamp.cpp mark.cpp mark_reader.cpp update_lock.cpp
  mrc_layout.cpp mrc_reader.cpp mrc_writer.cpp spider_reader.cpp spider_writer.cpp
  tiff_input.cpp tiff_page.cpp tiff_reader.cpp tiff_writer.cpp gzip_content.cpp output_format.cpp
  image_list.cpp list_reader.cpp listed_paths.cpp listed_stacks.cpp lst_json.cpp lst_list.cpp star_list.cpp star_tables.cpp
  csv_table.cpp image_finder.cpp image_table.cpp json_table.cpp named_files.cpp reference_views.cpp views.cpp
  star_other_columns.cpp star_rewriter.cpp star_text.cpp table_places.cpp
  list_writer.cpp lst_writer.cpp pose_table.cpp star_pose_columns.cpp star_writer.cpp
  joined_reader.cpp listed_reader.cpp skipped_images.cpp skipping_reader.cpp
  file_name.cpp input_file.cpp open_reader.cpp open_writer.cpp output_file.cpp
  header_losses.cpp pixel_statistics.cpp pixel_type.cpp text_file.cpp)
target_link_libraries(imgcache_formats PUBLIC imgcache_core
  PRIVATE HDF5::HDF5 Iconv::Iconv nlohmann_json::nlohmann_json TIFF::TIFF ZLIB::ZLIB)
imgcache_internal(imgcache_formats)
# Lets the sums vectorise. It brings in no OpenMP runtime.
set_source_files_properties(pixel_statistics.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
