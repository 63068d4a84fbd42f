#pragma once

#include <cstdint>
#include <imgcache/core/axes.hpp>
#include <imgcache/core/pixel_type.hpp>
#include <imgcache/core/shape.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The structs are plain values, and any thread may call the functions.

namespace imgcache {

/// Which row of a TIFF page is y = 0: the top one, as in an array, or the bottom one, as in RELION.
enum class TiffRows { top, bottom };

/// "top" or "bottom".
const char* to_string(TiffRows rows);
/// The reverse, in any letter case; nothing for other text.
std::optional<TiffRows> parse_tiff_rows(std::string_view name);

/// The letters of OpenOptions::axes, made small. Throws InvalidArgument if they cannot be an array's.
std::string parse_axes(std::string_view text);

struct OpenOptions {
  /// Take the whole file as one 3D image, not as a stack of 2D sections. A file that can only be meant as
  /// volumes (3D images in EMAN HDF, 4D datasets) is read so without this, as is an MRC file that looks like
  /// one.
  bool volume = false;
  /// Take the sections of an MRC, HDF5 or TIFF file as 2D images, even if it looks like a volume. Excludes
  /// `volume`.
  bool stack = false;
  /// How MRC files of mode 0 are read; by default, as the header suggests.
  std::optional<bool> signed_bytes{};
  /// Damaged images read as NaN, and the others as usual.
  bool skip_bad = false;
  /// By default `top` for the files of ImageJ, OME and tifffile, and `bottom` for those of other programs.
  std::optional<TiffRows> tiff_rows{};
  /// Stands for the working folder in finding the stacks that a STAR or LST file names.
  std::string working_folder{};
  /// A letter for each axis of an HDF5 dataset or a TIFF file, the slowest first: x, y and z for an image's,
  /// and any other for the stack's, as in "yxn" or "tcyx". By default, as the file says.
  std::string axes{};
  /// Applies `axes` only to a file that has so many and does not label them, as for a job's references.
  bool axes_if_untold = false;
  /// With float16, the cache keeps float32 pixels in half precision, each image scaled so that none
  /// overflows.
  PixelType resident = PixelType::float32;
  /// The raw frames of an EER movie that are summed into each image; any left over at the end are dropped. 0
  /// means 1, unless a job chooses.
  std::int64_t eer_grouping = 0;
  /// 1, 2 or 4: how many pixels along each axis an EER camera's pixel becomes.
  int eer_upsampling = 1;
};

struct WriteOptions {
  bool float16 = false;  ///< short for `type` float16
  /// Adds "file.h5:/dataset" to the file itself, not to a copy. A kill may then destroy the whole file.
  bool in_place = false;
  /// By default `bottom` for images from MRC, EMAN HDF, SPIDER or TIFF that was read so, and otherwise `top`.
  std::optional<TiffRows> tiff_rows{};
  bool force = false;  ///< replaces a dataset that another producer wrote
  /// Marks the output, so that the same producer may replace it. The command gives its subcommand's name.
  std::string producer = "write_stack";
  /// Pixels are rounded to it, and one that it cannot hold is an error. Default: float32.
  std::optional<PixelType> type{};
};

/// What a file's header says; `shape` is that of one image.
struct FileInfo {
  std::string format;      ///< "eman-hdf", "hdf5", "mrc", "spider", "tiff", "eer", "star", "cs" or "lst"
  std::string pixel_type;  ///< as stored, such as "float32" or "uint16"; "mixed" in some lists
  std::int64_t count = 0;
  Shape shape;
  std::optional<double> pixel_size;     ///< angstroms
  std::vector<std::string> notes;       ///< what was assumed where the file is ambiguous, a line each
  std::optional<TiffRows> tiff_rows{};  ///< how a TIFF file is read, or those that a list names
  /// How the images are arranged, the slowest axis first. None for a plain stack.
  std::vector<Axis> axes{};
};

/// Reads a file's header. Throws FileError.
FileInfo info(const std::string& path, const OpenOptions& options = {});

}  // namespace imgcache
