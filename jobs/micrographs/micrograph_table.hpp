#pragma once

#include <functional>
#include <imgcache/tables/table.hpp>
#include <string>
#include <vector>

#include "outputs/outputs.hpp"

// RELION's tables of movies and micrographs. In memory, all their names hold in the working folder.

namespace imgcache::jobs {

constexpr const char* movie_label = "rlnMicrographMovieName";
constexpr const char* micrograph_label = "rlnMicrographName";
constexpr const char* unweighted_label = "rlnMicrographNameNoDW";
constexpr const char* trajectory_label = "rlnMicrographMetadata";
constexpr const char* spectrum_label = "rlnCtfPowerSpectrum";
constexpr const char* movie_pixel_label = "rlnMicrographOriginalPixelSize";
constexpr const char* micrograph_pixel_label = "rlnMicrographPixelSize";

/// The rows, each with the values of its optics group.
struct MicrographTable {
  /// Throws FileError.
  static MicrographTable read(const std::string& path);
  /// A column that only some have gets a neutral value in the others, or is dropped if there is none.
  static MicrographTable join(std::vector<MicrographTable> parts);

  /// Sets a column that belongs to the optics groups.
  void set_optics(const std::string& label, const Column& values);
  /// With the block of optics. Groups keep their numbers, unless one has to be split.
  Table grouped() const;

  Table rows{TableFormat::star};
  std::vector<std::string> optics_labels{};
  std::vector<std::string> notes{};  ///< of reading it
};

/// The remark by which we find a STAR file's files from any folder.
std::string home_remark(const Table& table, const std::string& path);

/// Where a table goes, in the format of its extension.
class MicrographOutput {
 public:
  /// With `may_be_current`, a file that has the table's text already is left alone. Otherwise it is opened
  /// now.
  MicrographOutput(Outputs& outputs, std::string path, std::string producer, bool may_be_current = false);

  /// Of a grouped table. Returns false if the file is left alone.
  bool write(const Table& table);
  /// The same for the text that `fill` appends.
  bool write_text(const std::function<void(detail::TextOutput&)>& fill);

 private:
  Outputs& outputs_;
  std::string path_;
  std::string producer_;
  detail::TextOutput* file_;
};

}  // namespace imgcache::jobs
