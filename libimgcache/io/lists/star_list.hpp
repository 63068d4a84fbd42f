#pragma once

#include <array>
#include <map>

#include "io/lists/image_list.hpp"
#include "io/lists/star_tables.hpp"

namespace imgcache::detail {

/// The columns that the library reads. A row's value comes before that of its optics group.
enum class StarField : std::uint8_t {
  optics_group,
  pixel_size,
  plain_pixel_size,
  micrograph_pixel_size,
  movie_pixel_size,
  detector_pixel_size,
  magnification,
  box,
  dimensionality,
  voltage,
  spherical_aberration,
  amplitude_contrast,
  defocus_u,
  defocus_v,
  defocus_angle,
  phase_shift,
  phase_flipped,
  premultiplied,
  corrected,
  inverted,  ///< ours, for cryoSPARC's sign
  class_number,
  rot,
  tilt,
  psi,
  origin_x_angstroms,
  origin_y_angstroms,
  origin_x,
  origin_y,
  score,
  probability,  ///< this and the next are only written
  group_number,
  none,
};

/// The remark that lists the references' class numbers, where they are not 1, 2, 3 and so on.
constexpr std::string_view class_numbers_remark = "class numbers";

/// Those of the optics, the CTF, the origin and the sign, which an image that was read holds in its own form.
std::vector<StarField> fields_in_headers();

/// Such as "rlnDefocusU".
std::string_view label_of(StarField field);

/// "a.mrcs" in "1@a.mrcs:mrcs".
std::string_view file_in_star_name(std::string_view name);

/// A row's numbers.
class StarRow {
 public:
  std::optional<double>& operator[](StarField field) { return values_[static_cast<std::size_t>(field)]; }
  std::optional<double> operator[](StarField field) const { return values_[static_cast<std::size_t>(field)]; }

  /// That of the images themselves.
  std::optional<double> stated_pixel_size() const;
  /// That, or else the micrographs', which is the images' only if they were not binned.
  std::optional<double> pixel_size() const;
  std::optional<Ctf> ctf() const;
  /// `fallback` is the pixel size where the row has none. Nothing if origins need one and there is none.
  std::optional<std::array<double, 2>> origin(std::optional<double> fallback) const;
  /// Nothing in that case too, or if the row has no pose or a NaN in it.
  std::optional<Pose> pose(std::optional<double> fallback) const;

 private:
  std::array<std::optional<double>, static_cast<std::size_t>(StarField::none)> values_;
};

/// The particles, or else the references, of a RELION STAR file. All rows are checked at once, and read again
/// from the text when they are needed.
class StarList final : public ImageList {
 public:
  explicit StarList(TextFile file, Conversion conversion = {});

  const char* format() const override { return "star"; }
  bool inherits_headers() const override { return false; }
  void describe(std::int64_t row, Header& header) const override;
  Assignment assignment(std::int64_t row, std::optional<double> fallback) const override;
  bool is_inverted(std::int64_t row) const override { return inverts_any() && inverted_[row]; }
  bool inverts_any() const override { return !inverted_.empty(); }

  const StarTable& table() const { return table_; }
  const std::vector<StarTable>& optics_tables() const { return optics_tables_; }
  /// Those that describe neither images nor optics.
  const std::vector<StarTable>& other_tables() const { return other_tables_; }
  std::size_t name_column() const { return name_column_; }
  /// Whether each row names a stack of tilts, as in RELION 5's tomography.
  bool lists_tilts() const { return lists_tilts_; }
  bool has_optics() const { return !optics_.empty(); }
  bool has_column(StarField field) const;
  StarRow numbers(std::int64_t row) const { return read_row(row, nullptr); }
  /// The box that the optics groups state.
  std::optional<double> box() const { return box_; }

  /// For each row as a reference, from 1. Particles, and classes that share a number, go by their rows.
  std::vector<std::int64_t> class_numbers() const;
  /// A row's rlnClassNumber as the reference's number from 0, which pictures and CSV show.
  std::int64_t reference_of(std::int64_t class_number) const;
  /// The table and the row of a row's optics group. There must be optics.
  std::pair<const StarTable&, std::int64_t> optics_row(std::int64_t row) const;

 private:
  const char* place(std::int64_t row) const override { return table_.rows[row]; }

  struct OpticsGroup {
    StarRow numbers;
    std::size_t table = 0;
    std::int64_t row = 0;
  };

  const OpticsGroup& group_of(std::int64_t row, std::optional<double> number) const;
  void read_class_numbers();
  void choose_table(std::vector<StarTable>& tables);
  void read_optics(const StarTable& table);
  StarRow read_row(std::int64_t row, std::string_view* name) const;
  void add_named_image(std::string_view name);
  void check_rows();
  void note_gaps(const StarRow& first);

  StarTable table_;
  std::vector<StarField> fields_;  ///< of its columns
  std::size_t name_column_ = 0;
  bool of_references_ = false;
  std::vector<StarTable> optics_tables_;
  std::vector<StarTable> other_tables_;
  bool lists_tilts_ = false;
  std::vector<bool> inverted_;                       ///< empty if no row is
  std::map<std::int64_t, std::int64_t> references_;  ///< by class number, where a remark gives them
  std::map<double, OpticsGroup> optics_;
  std::optional<double> model_pixel_size_;
  std::optional<double> box_;
};

}  // namespace imgcache::detail
