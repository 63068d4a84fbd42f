#include "io/lists/cryosparc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <regex>

#include "io/file/file_name.hpp"
#include "io/lists/record_array.hpp"
#include "io/lists/star_list.hpp"

namespace imgcache::detail {
namespace {

namespace fs = std::filesystem;

constexpr double degrees_per_radian = 180 / std::numbers::pi;

/// The rows of one file, with the columns that it lacks from another.
class CsParticles {
 public:
  class Column {
   public:
    Column() = default;
    Column(const RecordArray& records, const RecordArray::Field* field, const std::vector<std::int64_t>* rows)
        : records_(&records), field_(field), rows_(rows) {}

    explicit operator bool() const { return field_ != nullptr; }
    double operator()(std::int64_t row, int element = 0) const {
      return records_->number(*field_, own(row), element);
    }
    std::string_view text(std::int64_t row) const { return records_->text(*field_, own(row)); }
    bool is_own() const { return field_ != nullptr && rows_ == nullptr; }

   private:
    std::int64_t own(std::int64_t row) const { return rows_ != nullptr ? (*rows_)[row] : row; }

    const RecordArray* records_ = nullptr;
    const RecordArray::Field* field_ = nullptr;
    const std::vector<std::int64_t>* rows_ = nullptr;
  };

  explicit CsParticles(const InputFile& file) : own_(file) {
    own_.load(file);
    for (const std::string& path : possible_companions(file.path())) {
      if (!take_companion(path)) continue;
      companion_path_ = path;
      break;
    }
  }

  std::int64_t size() const { return own_.size(); }
  const std::string& companion() const { return companion_path_; }

  Column operator[](const std::string& name) const {
    if (const auto* field = own_.find(name)) return {own_, field, nullptr};
    return companion_ ? Column(*companion_, companion_->find(name), &rows_there_) : Column();
  }

 private:
  /// A job writes what it has changed to one file, and passes the rest through in another. The last name is
  /// that of the last iteration.
  static std::vector<std::string> possible_companions(const fs::path& path) {
    const auto passes_through = [](const fs::path& file) {
      return file.filename().string().find("passthrough") != std::string::npos;
    };
    const auto job_of = [number = std::regex("(^|_)J([0-9]+)_")](const fs::path& file) {
      const std::string name = file.filename();
      std::smatch found;
      return std::regex_search(name, found, number) ? found.str(2) : "";
    };
    std::vector<std::string> paths;
    std::error_code ignored;
    for (const fs::path& other :
         fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", ignored)) {
      if (lower_case_extension(other) != ".cs" || passes_through(other) == passes_through(path)) continue;
      if (job_of(path).empty() || job_of(other).empty() || job_of(path) == job_of(other))
        paths.push_back(other.lexically_normal());
    }
    std::ranges::sort(paths, std::greater());
    return paths;
  }

  /// If it has all our particles, and something more to say of them. It may be some other table, or
  /// unfinished.
  bool take_companion(const std::string& path) try {
    const InputFile file(path);
    RecordArray other(file);
    const auto adds = [&](const char* name) {
      return own_.find(name) == nullptr && other.find(name) != nullptr;
    };
    const auto* our_id = own_.find("uid");
    const auto* its_id = other.find("uid");
    if (our_id == nullptr || its_id == nullptr || other.size() < size() ||
        std::ranges::none_of(std::array{"blob/path", "ctf/df1_A", "alignments2D/pose", "alignments3D/pose",
                                        "location/micrograph_path"},
                             adds) ||
        (own_.find("blob/path") == nullptr && !adds("blob/path")))
      return false;
    other.load(file);
    std::unordered_map<std::string_view, std::int64_t> rows;
    for (std::int64_t row = 0; row < other.size(); ++row) rows.emplace(other.text(*its_id, row), row);
    rows_there_.clear();
    for (std::int64_t row = 0; row < size(); ++row) {
      const auto found = rows.find(own_.text(*our_id, row));
      if (found == rows.end()) return false;
      rows_there_.push_back(found->second);
    }
    companion_ = std::move(other);
    return true;
  } catch (const FileError&) {
    return false;
  }

  RecordArray own_;
  std::optional<RecordArray> companion_;
  std::string companion_path_;
  std::vector<std::int64_t> rows_there_;
};

/// cryoSPARC's pose is an axis, whose length is the angle. RELION's matrix is the inverse of that rotation.
View view_of(const CsParticles::Column& pose, std::int64_t row) {
  std::array<double, 3> axis = {pose(row, 0), pose(row, 1), pose(row, 2)};
  const double angle = std::hypot(axis[0], axis[1], axis[2]);
  for (double& part : axis) part = angle > 0 ? part / angle : 0;
  Transform turn;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      const double skew =
          i == j ? std::cos(angle) : ((j - i + 3) % 3 == 1 ? 1 : -1) * axis[3 - i - j] * std::sin(angle);
      turn.matrix[4 * i + j] = static_cast<float>(axis[i] * axis[j] * (1 - std::cos(angle)) + skew);
    }
  }
  return to_view(turn);
}

/// The columns of one of STAR's tables.
class StarColumns {
 public:
  using Cell = std::function<std::string(std::int64_t row)>;

  void add(std::string_view label, Cell cell) {
    labels_.push_back(label);
    cells_.push_back(std::move(cell));
  }
  template <class Number>
  void add_number(StarField field, Number number) {
    add(label_of(field), [number](std::int64_t row) { return spell(number(row)); });
  }
  /// Unless the column is absent.
  void add_scaled(StarField field, const CsParticles::Column& column, double factor = 1) {
    if (column) add_number(field, [=](std::int64_t row) { return column(row) * factor; });
  }

  std::string header() const { return star_loop_header(labels_); }
  std::string row(std::int64_t number) const {
    std::string text;
    for (const Cell& cell : cells_) text += (text.empty() ? "" : " ") + cell(number);
    return text + '\n';
  }

 private:
  /// With the digits of a float, but a whole number whole.
  static std::string spell(double value) {
    return value == std::floor(value) ? fmt::format("{:.0f}", value + 0.0) : fmt::format("{:.7g}", value);
  }

  std::vector<std::string_view> labels_;
  std::vector<Cell> cells_;
};

/// It marks the paths within its project.
std::string path_in(const CsParticles::Column& column, std::int64_t row) {
  const std::string_view text = column.text(row);
  const std::string_view path = text.substr(0, text.find('\0'));
  return std::string(path.substr(path.starts_with('>') ? 1 : 0));
}

/// The file's own come before those that were passed through, and 3D before 2D.
void add_alignments(StarColumns& columns, const CsParticles& particles) {
  const auto in_3d = particles["alignments3D/pose"];
  const bool is_3d = in_3d.is_own() || (in_3d && !particles["alignments2D/pose"].is_own());
  const std::string group = is_3d ? "alignments3D/" : "alignments2D/";
  if (is_3d) {
    columns.add_number(StarField::rot, [=](std::int64_t row) { return view_of(in_3d, row).rot; });
    columns.add_number(StarField::tilt, [=](std::int64_t row) { return view_of(in_3d, row).tilt; });
    columns.add_number(StarField::psi, [=](std::int64_t row) {
      return std::remainder(-view_of(in_3d, row).pose.alpha, 360);
    });
  } else {
    columns.add_scaled(StarField::psi, particles[group + "pose"], degrees_per_radian);
  }
  const auto shift = particles[group + "shift"];
  const auto size = particles[group + "psize_A"] ? particles[group + "psize_A"] : particles["blob/psize_A"];
  if (shift && size) {
    columns.add_number(StarField::origin_x_angstroms,
                       [=](std::int64_t row) { return shift(row, 0) * size(row); });
    columns.add_number(StarField::origin_y_angstroms,
                       [=](std::int64_t row) { return shift(row, 1) * size(row); });
  }
  if (const auto number = particles[group + "class"])
    columns.add_number(StarField::class_number, [=](std::int64_t row) { return number(row) + 1; });
  if (const auto half = particles[group + "split"]; half && is_3d)
    columns.add("rlnRandomSubset", [=](std::int64_t row) { return half(row) == 0 ? "1" : "2"; });
}

StarColumns particle_columns(const CsParticles& particles, const std::string& path,
                             std::vector<std::string>& notes) {
  const auto stack = particles["blob/path"];
  const auto index = particles["blob/idx"];
  if (!stack || !index) {
    throw FileError(
        path, "names no images: it lacks blob/path, and no passthrough file of its particles is beside it");
  }
  StarColumns columns;
  columns.add("rlnImageName", [=](std::int64_t row) {
    if (!(index(row) >= 0 && index(row) < INT32_MAX))
      throw FileError(path, fmt::format("row {}: blob/idx is {}", row, index(row)));
    return star_value(fmt::format("{:06.0f}@{}", index(row) + 1, path_in(stack, row)), path);
  });
  columns.add_scaled(StarField::defocus_u, particles["ctf/df1_A"]);
  columns.add_scaled(StarField::defocus_v, particles["ctf/df2_A"]);
  columns.add_scaled(StarField::defocus_angle, particles["ctf/df_angle_rad"], degrees_per_radian);
  columns.add_scaled(StarField::phase_shift, particles["ctf/phase_shift_rad"], degrees_per_radian);
  add_alignments(columns, particles);
  if (const auto micrograph = particles["location/micrograph_path"])
    columns.add("rlnMicrographName",
                [=](std::int64_t row) { return star_value(path_in(micrograph, row), path); });

  const auto sign = particles["blob/sign"];
  std::int64_t dark = 0;
  for (std::int64_t row = 0; sign && row < particles.size(); ++row) dark += sign(row) > 0 ? 1 : 0;
  if (dark == 0) return columns;
  columns.add_number(StarField::inverted, [=](std::int64_t row) { return sign(row) > 0 ? 1.0 : 0.0; });
  notes.push_back(
      fmt::format("{} of its particles are marked as dark on light, and are read inverted", dark));
  return columns;
}

StarColumns optics_columns(const CsParticles& particles) {
  StarColumns columns;
  columns.add_scaled(StarField::pixel_size, particles["blob/psize_A"]);
  if (const auto shape = particles["blob/shape"])
    columns.add_number(StarField::box, [=](std::int64_t row) { return shape(row, 1); });
  columns.add_number(StarField::dimensionality, [](std::int64_t /*row*/) { return 2.0; });
  columns.add_scaled(StarField::voltage, particles["ctf/accel_kv"]);
  columns.add_scaled(StarField::spherical_aberration, particles["ctf/cs_mm"]);
  columns.add_scaled(StarField::amplitude_contrast, particles["ctf/amp_contrast"]);
  return columns;
}

}  // namespace

std::pair<TextFile, Conversion> read_cryosparc(const InputFile& file) {
  const CsParticles particles(file);
  Conversion conversion{"cs", particles.companion()};
  if (!particles.companion().empty())
    conversion.notes.push_back("what it lacks is taken from " + particles.companion());
  StarColumns columns = particle_columns(particles, file.path(), conversion.notes);

  StarColumns optics = optics_columns(particles);
  const auto exposures = particles["ctf/exp_group_id"];
  std::map<std::pair<std::string_view, std::string>, std::size_t> numbers;
  std::vector<std::size_t> groups;
  std::vector<std::int64_t> first_rows;
  for (std::int64_t row = 0; row < particles.size(); ++row) {
    const auto [place, is_new] =
        numbers.try_emplace({exposures ? exposures.text(row) : "", optics.row(row)}, numbers.size() + 1);
    groups.push_back(place->second);
    if (is_new) first_rows.push_back(row);
  }
  const auto group = [&](std::int64_t row) { return std::to_string(groups[row]); };
  columns.add(label_of(StarField::optics_group), group);
  optics.add(label_of(StarField::optics_group), group);
  optics.add("rlnOpticsGroupName", [&](std::int64_t row) { return "opticsGroup" + group(row); });

  std::string text = "# version 30001\n\ndata_optics\n\n" + optics.header();
  for (const std::int64_t row : first_rows) text += optics.row(row);
  text += "\n# version 30001\n\ndata_particles\n\n" + columns.header();
  const std::size_t first_row = text.size();
  for (std::int64_t row = 0; row < particles.size(); ++row) text += columns.row(row);
  return {TextFile(file, std::move(text), first_row), std::move(conversion)};
}

}  // namespace imgcache::detail
