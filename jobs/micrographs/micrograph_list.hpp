#pragma once

#include <imgcache/jobs/movies.hpp>
#include <list>

#include "micrographs/micrograph_table.hpp"
#include "run/run.hpp"

// Movies or micrographs from files, stacks and RELION's STAR files, with their optics.

namespace imgcache::jobs {

/// A movie, or a micrograph.
struct Micrograph {
  /// "000003@file" for one of a stack, as in RELION.
  std::string name() const;

  std::string file;                      ///< as it is found from the working folder
  std::optional<std::int64_t> number{};  ///< in a stack, from 0
  /// Complete but for the pixel size, which the file may state. Nothing is assumed of plain images.
  Microscope microscope{};
  double pre_exposure = 0;
  bool is_listed = false;                     ///< in a STAR file
  std::optional<double> listed_pixel_size{};  ///< whatever was given in its place
  std::optional<Ctf> ctf{};                   ///< from its row, in a list of the kind `images`
};

/// The file and the number in a STAR file's name of an image.
Micrograph micrograph_named(std::string_view name);

/// Throws UsageError for a value that no microscope has.
void check_microscope(const Microscope& given);

class MicrographList {
 public:
  enum class Kind {
    movies,
    micrographs,
    images,  ///< which need no optics
  };

  /// `names` are files, patterns and STAR files; `is_no_input` keeps matches out. A file that cannot be read
  /// is listed all the same, but for a STAR file. Throws FileError if there is nothing to list.
  MicrographList(Run& run, Kind kind, const std::vector<std::string>& names, const Microscope& given,
                 const std::function<bool(const std::string& match, bool of_pattern)>& is_no_input = {});

  const std::vector<Micrograph>& items() const { return items_; }
  /// A row for each. All of its names hold in the working folder.
  const MicrographTable& table() const { return table_; }

 private:
  MicrographTable add_star(Run& run, const std::string& path);
  MicrographTable add_files(Run& run, const std::vector<std::string>& paths);
  void keep_first_mentions(Run& run);
  void complete_optics(Run& run, const Microscope& given, std::vector<MicrographTable>& parts);

  Kind kind_;
  std::vector<Micrograph> items_;
  MicrographTable table_;
  std::list<detail::FileInUse> lists_;
};

}  // namespace imgcache::jobs
