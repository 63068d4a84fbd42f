find_package(BZip2 REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF 4.5 REQUIRED)
# Debian has no CMake package for the first, nor Ubuntu 22.04 for the second.
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

add_library(imgcache_formats STATIC
  foreign_formats.cpp header_losses.cpp open_reader.cpp open_writer.cpp output_format.cpp patterns.cpp
  pixel_checksum.cpp provenance.cpp signature.cpp skipping.cpp
  array/array_part.cpp array/array_reader.cpp array/array_view.cpp array/labels.cpp array/slabs.cpp array/slice.cpp
  file/compressed_content.cpp file/decompressor.cpp file/file_copy.cpp file/file_name.cpp file/file_stamp.cpp
  file/input_file.cpp file/other_writers.cpp file/output_file.cpp file/text_file.cpp file/update_lock.cpp
  hdf5/addition.cpp hdf5/api.cpp hdf5/attributes.cpp hdf5/catalogue.cpp hdf5/chunk_finder.cpp hdf5/chunked_dataset.cpp
  hdf5/conventions.cpp hdf5/dataset_in_use.cpp hdf5/deflated_chunk.cpp hdf5/driver.cpp hdf5/filters.cpp hdf5/input.cpp
  hdf5/links.cpp hdf5/pixels.cpp hdf5/raw_files.cpp hdf5/target.cpp hdf5/virtual_dataset.cpp
  eer/counting.cpp eer/movie.cpp formats/eer_reader.cpp
  tiff/array.cpp tiff/description.cpp tiff/heading.cpp tiff/input.cpp tiff/lzw_index.cpp tiff/ome.cpp tiff/page.cpp
  formats/eman_conventions.cpp formats/eman_reader.cpp formats/eman_writer.cpp formats/hdf5_reader.cpp
  formats/hdf5_writer.cpp formats/imaris_array.cpp formats/mrc_layout.cpp formats/mrc_reader.cpp formats/mrc_writer.cpp
  formats/spider_reader.cpp formats/spider_writer.cpp formats/tiff_reader.cpp formats/tiff_writer.cpp
  lists/cryosparc.cpp lists/image_list.cpp lists/joined_reader.cpp lists/list_reader.cpp lists/listed_paths.cpp
  lists/listed_reader.cpp lists/listed_stacks.cpp lists/lst_json.cpp lists/lst_list.cpp lists/record_array.cpp
  lists/star_list.cpp lists/star_tables.cpp lists/views.cpp)
target_link_libraries(imgcache_formats PUBLIC imgcache_core
  PRIVATE BZip2::BZip2 ${CMAKE_DL_LIBS} ${DEFLATE_LIBRARY} HDF5::HDF5 LibLZMA::LibLZMA nlohmann_json::nlohmann_json
    pugixml::pugixml TIFF::TIFF ZLIB::ZLIB ${ZSTD_LIBRARY})
imgcache_internal(imgcache_formats)
target_compile_definitions(imgcache_formats PRIVATE IMGCACHE_VERSION="${PROJECT_VERSION}")
target_include_directories(imgcache_formats SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR})
