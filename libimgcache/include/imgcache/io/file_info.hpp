#pragma once

#include <cstdint>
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

struct OpenOptions {
  /// Take the whole file as one 3D image, not as a stack of 2D sections. A file that can only be meant as
  /// volumes (3D images in EMAN HDF, 4D datasets) is read so without this, as is an MRC file that looks like
  /// one.
  bool volume = false;
  /// Take the sections of an MRC file as 2D images, even if it looks like a volume. Excludes `volume`.
  bool stack = false;
  /// How MRC files of mode 0 are read; by default, as the header suggests.
  std::optional<bool> signed_bytes{};
  /// Damaged images read as NaN, and the others as usual.
  bool skip_bad = false;
  /// By default `top` for the files of ImageJ, OME and tifffile, and `bottom` for those of other programs.
  std::optional<TiffRows> tiff_rows{};
  /// Stands for the working folder in finding the stacks that a STAR or LST file names.
  std::string working_folder{};
};

struct WriteOptions {
  bool float16 = false;  ///< stores pixels in half precision, where the format can
  /// Adds "file.h5:/dataset" to the file itself, not to a copy. A kill may then destroy the whole file.
  bool in_place = false;
  /// By default `bottom` for images from MRC, EMAN HDF, SPIDER or TIFF that was read so, and otherwise `top`.
  std::optional<TiffRows> tiff_rows{};
  bool force = false;  ///< replaces a dataset that another producer wrote
  /// Marks the output, so that the same producer may replace it. The command gives its subcommand's name.
  std::string producer = "write_stack";
};

/// What a file's header says; `shape` is that of one image.
struct FileInfo {
  std::string format;      ///< "eman-hdf", "hdf5", "mrc", "spider", "tiff", "star" or "lst"
  std::string pixel_type;  ///< as stored, such as "float32" or "uint16"; "mixed" in some lists
  std::int64_t count = 0;
  Shape shape;
  std::optional<double> pixel_size;     ///< angstroms
  std::vector<std::string> notes;       ///< what was assumed where the file is ambiguous, a line each
  std::optional<TiffRows> tiff_rows{};  ///< how a TIFF file is read, or those that a list names
};

/// Reads a file's header. Throws FileError.
FileInfo info(const std::string& path, const OpenOptions& options = {});

}  // namespace imgcache
