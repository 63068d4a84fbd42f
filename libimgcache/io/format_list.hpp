#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/header_keys.hpp"
#include "io/file/file_name.hpp"
#include "io/file/input_file.hpp"
#include "io/format.hpp"

// What each format provides. open_reader() and open_writer() check ranges, shapes and the order of calls for
// all of them, and join sections into a volume.

namespace imgcache::detail {

class Hdf5Input;
class ListedStacks;

/// Of a TIFF file.
bool is_eer(const InputFile& file);
bool is_hdf5(const InputFile& file);
bool is_eman(const Hdf5Input& input);
bool is_spider(const InputFile& file);
bool is_tiff(const InputFile& file);

std::unique_ptr<Reader> open_eer_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                        const OpenOptions& options);
std::unique_ptr<Reader> open_eman_reader(std::unique_ptr<Hdf5Input> input);
/// `part` is as in FileName. Without a dataset, the file must have just one that could be meant.
std::unique_ptr<Reader> open_hdf5_reader(std::unique_ptr<Hdf5Input> input, const std::string& part,
                                         const OpenOptions& options);
/// If a list has `counted` images in the file, it is never taken for one volume.
std::unique_ptr<Reader> open_mrc_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                        const OpenOptions& options, bool counted);
std::unique_ptr<Reader> open_spider_reader(std::unique_ptr<InputFile> file, const OpenOptions& options);
std::unique_ptr<Reader> open_tiff_reader(std::unique_ptr<InputFile> file, std::string_view slice,
                                         const OpenOptions& options);
/// `outer` is null unless another list names this one.
std::unique_ptr<Reader> open_list_reader(std::shared_ptr<const ImageList> list, const OpenOptions& options,
                                         ListedStacks* outer);

/// open_reader() for a file that a list names.
std::shared_ptr<Reader> open_listed_reader(const std::string& path, const OpenOptions& options, bool counted,
                                           ListedStacks& stacks);

std::unique_ptr<Writer> open_eman_writer(const std::string& path, const WriteOptions& options);
std::unique_ptr<Writer> open_hdf5_writer(const FileName& name, const WriteOptions& options, DatasetSink sink);
std::unique_ptr<Writer> open_mrc_writer(const std::string& path, const WriteOptions& options);
std::unique_ptr<Writer> open_spider_writer(const std::string& path, const WriteOptions& options);
std::unique_ptr<Writer> open_tiff_writer(const std::string& path, const WriteOptions& options);

/// For a file that is in none of our formats: throws if it is in another that is known.
void name_foreign_format(const InputFile& file);

/// Calls `write` with some of the pixels at a time, as numbers of a type that holds them.
void for_each_encoded(std::span<const float> pixels, PixelType type,
                      const std::function<void(std::span<const std::byte>)>& write);

/// Where plain HDF5 output goes if no dataset is named.
constexpr const char* default_dataset = "/images";
/// The attribute of a plain HDF5 dataset that holds its pixel size in angstroms.
constexpr const char* pixel_size_attribute = "pixel_size";

/// The header of every image in a format that stores only a pixel size.
inline Header common_header(const FileInfo& info) {
  Header header;
  if (info.pixel_size) header.set_pixel_size(*info.pixel_size);
  if (info.format != "hdf5" && info.tiff_rows != TiffRows::top) header.set(bottom_up_key, true);
  return header;
}

}  // namespace imgcache::detail
