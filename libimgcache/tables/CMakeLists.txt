add_library(imgcache_tables STATIC
  csv.cpp hdf5_table_reading.cpp hdf5_table_writing.cpp image_finder.cpp image_table.cpp list_writer.cpp lst_writer.cpp
  named_files.cpp pose_table.cpp reference_views.cpp row_positions.cpp star_columns.cpp star_rewriter.cpp star_writer.cpp
  column.cpp table.cpp table_conversion.cpp table_images.cpp table_joining.cpp table_reading.cpp table_writing.cpp
  defect_list.cpp)
target_link_libraries(imgcache_tables PUBLIC imgcache_formats PRIVATE HDF5::HDF5 nlohmann_json::nlohmann_json ZLIB::ZLIB)
imgcache_internal(imgcache_tables)
