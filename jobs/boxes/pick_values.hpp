#pragma once

#include "boxes/pick_files.hpp"

namespace imgcache::jobs {

/// Whether RELION 3.1 and later look for this column in the optics table.
bool is_of_microscope(std::string_view label);

/// What is known of each pick: by its own row, or else by its optics group, or else by its micrograph's row.
class PickValues {
 public:
  /// Its row in each of the three tables; -1 where it has none.
  struct Row {
    std::int64_t pick = 0;
    std::int64_t group = -1;
    std::int64_t micrograph = -1;
  };

  /// A column of one of them, or of none.
  struct Source {
    explicit operator bool() const { return cells.has_value(); }
    /// Empty if there is none.
    std::string_view text(const Row& row) const;
    /// Throws InvalidArgument for what is neither a number nor missing.
    std::optional<double> number(const Row& row) const;
    std::optional<double> positive(const Row& row) const;

    std::string label;
    std::optional<Column> cells{};
    std::int64_t Row::*index = nullptr;
  };

  /// Throws InvalidArgument for optics groups that do not fit the rows.
  PickValues(const Table& picks, const GivenMicrographs& given);

  std::int64_t size() const { return picks_.size(); }
  Row row(std::int64_t pick, std::int64_t micrograph) const {
    return {pick, groups_.empty() ? -1 : groups_[pick], micrograph};
  }
  Source find(const std::string& label) const;

  /// The columns that a STAR file of boxes takes over as they are.
  const std::vector<Source>& kept_in_rows() const { return kept_in_rows_; }
  const std::vector<Source>& kept_in_optics() const { return kept_in_optics_; }
  /// Whether the table is about particles that were corrected for their CTFs after they were cut.
  bool has_old_corrections() const { return has_old_corrections_; }

  std::optional<double> micrograph_pixel_size(const Row& row) const;
  /// Of the particles that were cut before, which is the unit of origins in pixels.
  std::optional<double> particle_pixel_size(const Row& row) const;
  bool has_ctf(const Row& row) const { return find("rlnDefocusU").positive(row).has_value(); }

 private:
  void find_groups();
  void keep(const Source& column, bool of_optics);

  Table picks_;
  Table optics_{TableFormat::star};
  Table micrographs_;
  std::vector<std::int32_t> groups_;
  std::vector<Source> kept_in_rows_;
  std::vector<Source> kept_in_optics_;
  bool has_old_corrections_ = false;
};

}  // namespace imgcache::jobs
