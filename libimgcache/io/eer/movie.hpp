#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/compressed_images.hpp"
#include "io/tiff/input.hpp"

namespace imgcache::detail {

/// Whether the page that it is at is a frame of an EER movie.
bool is_eer_frame(const TiffInput& input);

/// Where the raw frames of an EER file lie, and how they are coded.
class EerMovie {
 public:
  /// Finds the frames, at least one, which must be alike.
  EerMovie(std::unique_ptr<InputFile> file, bool skip_bad);

  const std::string& path() const { return file_->path(); }
  std::int64_t frames() const { return std::ssize(frames_); }
  EerCode code() const { return code_; }
  EerGrid grid() const { return grid_; }
  /// In angstroms.
  std::optional<double> pixel_size() const { return pixel_size_; }
  /// Under skip_bad, why no more frames can be found.
  const std::optional<std::string>& early_end() const { return early_end_; }

  /// The streams of some frames, of which each `grouping` make an image. It reads nothing.
  EerFrames gather(std::int64_t first, std::int64_t count, std::int64_t grouping) const {
    return gather(first, count, grouping, {code_.fixed_length, strips_apart_});
  }

 private:
  struct Frame {
    std::vector<TiffStrip> strips;
    int strip_rows;
  };

  /// What programs differ in, and no tag tells.
  struct Dialect {
    bool fixed_length;
    bool strips_apart;  ///< each is a stream of its own
  };

  void add_page(const TiffInput& input);
  [[noreturn]] void refuse(const std::string& cause) const;
  EerCode code_of(const TiffInput& input) const;
  void find_dialect();
  EerFrames gather(std::int64_t first, std::int64_t count, std::int64_t grouping, Dialect dialect) const;

  std::unique_ptr<InputFile> file_;
  std::vector<Frame> frames_;
  std::int64_t stored_bytes_ = 0;
  int compression_ = 0;
  EerCode code_;
  EerGrid grid_;
  bool strips_apart_ = false;
  std::optional<double> pixel_size_;
  std::optional<std::string> early_end_;
};

}  // namespace imgcache::detail
