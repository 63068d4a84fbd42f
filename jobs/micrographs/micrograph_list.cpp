#include "micrographs/micrograph_list.hpp"

#include <fmt/format.h>

#include <cmath>
#include <imgcache/core/interruption.hpp>

#include "core/numbers.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/star_list.hpp"
#include "io/output_format.hpp"
#include "run/matching.hpp"
#include "tables/table_state.hpp"

namespace imgcache::jobs {
namespace {

/// A number that describes the microscope.
struct OpticsValue {
  std::optional<double> Microscope::*field;
  const char* label;
  const char* flag;
  double least;
  double most;
  double usual = 0;
  const char* words = "";  ///< for `usual`
};

constexpr OpticsValue pixel_size_value{&Microscope::pixel_size, "the pixel size", "--pixel-size", 1e-3, 1e9};
constexpr std::array<OpticsValue, 3> lens_values = {
    {{&Microscope::voltage, "rlnVoltage", "--voltage", 1, 10000, Ctf().voltage, "{} kV"},
     {&Microscope::spherical_aberration, "rlnSphericalAberration", "--cs", -100, 100,
      Ctf().spherical_aberration, "a Cs of {} mm"},
     {&Microscope::amplitude_contrast, "rlnAmplitudeContrast", "--amplitude-contrast", -1, 1,
      Ctf().amplitude_contrast, "an amplitude contrast of {}"}}};

bool is_possible(const OpticsValue& value, double number) {
  return number >= value.least && number <= value.most;
}

bool is_star_file(const std::string& path) {
  const std::string extension = detail::lower_case_extension(path);
  if (extension == ".star" || extension == ".eer" || detail::output_format_of(path))
    return extension == ".star";
  try {
    return detail::list_format_of(detail::InputFile(path)) == detail::ListFormat::star;
  } catch (const FileError&) {
    return false;  // its turn tells the cause
  }
}

/// One row of a STAR file.
class ListedRow {
 public:
  ListedRow(const std::string& path, const Table& table, std::int64_t row)
      : path_(path), table_(table), row_(row) {}

  std::optional<double> number(const char* label) const {
    if (!table_.contains(label)) return std::nullopt;
    const Column column = table_[label];
    if (detail::is_missing_cell(column.text(row_))) return std::nullopt;
    const auto value = detail::to_number<double>(column.text(row_));
    if (!value)
      refuse(fmt::format("{} is {}, which is not a number", label, detail::excerpt(column.text(row_))));
    return value;
  }

  /// Some programs write 0 for what they do not know.
  std::optional<double> checked(const OpticsValue& value, std::optional<double> stated) const {
    if (!stated || is_possible(value, *stated)) return stated;
    if (*stated != 0)
      refuse(fmt::format("{} is {}, and not from {} to {}", value.label, *stated, value.least, value.most));
    return std::nullopt;
  }

  std::optional<double> pixel_size(bool of_movie) const {
    for (const char* label : {of_movie ? movie_pixel_label : micrograph_pixel_label, micrograph_pixel_label,
                              "rlnImagePixelSize", "rlnPixelSize", movie_pixel_label}) {
      if (const auto size = checked(pixel_size_value, number(label))) return size;
    }
    constexpr double angstroms_per_micron = 1e4;
    const auto microns = number("rlnDetectorPixelSize");
    const double magnification = number("rlnMagnification").value_or(0);
    if (!microns || magnification <= 0) return std::nullopt;
    return checked(pixel_size_value, detail::rounded(*microns * angstroms_per_micron / magnification, 6));
  }

  /// `optics` are the row's own.
  std::optional<Ctf> ctf(const Microscope& optics) const {
    using enum detail::StarField;
    detail::StarRow row;
    for (const detail::StarField field :
         {defocus_u, defocus_v, defocus_angle, phase_shift, phase_flipped, premultiplied, corrected})
      row[field] = number(std::string(label_of(field)).c_str());
    row[voltage] = optics.voltage;
    row[spherical_aberration] = optics.spherical_aberration;
    row[amplitude_contrast] = optics.amplitude_contrast;
    return row.ctf();
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw FileError(path_, fmt::format("row {}: {}", row_ + 1, cause));
  }

 private:
  const std::string& path_;
  const Table& table_;
  std::int64_t row_;
};

/// With 0, as in RELION, so that they can be joined to those that know theirs.
void mark_unknown_optics(std::vector<MicrographTable>& parts) {
  for (const OpticsValue& value : lens_values) {
    const auto has_it = [&](const MicrographTable& part) { return part.rows.contains(value.label); };
    if (std::ranges::none_of(parts, has_it)) continue;
    for (MicrographTable& part : parts) {
      if (!has_it(part)) part.set_optics(value.label, detail::repeat_cell("0", part.rows.size()));
    }
  }
}

/// Nothing for a single image, or for a file that cannot be read.
std::vector<std::int64_t> numbers_in_stack(const std::string& path, OpenOptions options) {
  options.stack = true;
  std::vector<std::int64_t> numbers;
  try {
    const auto reader = detail::open_reader(path, options);
    for (std::int64_t i = 0; reader->info().count > 1 && i < reader->info().count; ++i)
      numbers.push_back(reader->index(i));
  } catch (const FileError&) {
    return {};
  }
  return numbers;
}

}  // namespace

std::string Micrograph::name() const { return number ? fmt::format("{:06}@{}", *number + 1, file) : file; }

Micrograph micrograph_named(std::string_view name) {
  const std::string_view file = detail::file_in_star_name(name);
  if (file.data() == name.data()) return {std::string(file)};
  return {std::string(file),
          detail::to_number<std::int32_t>({name.data(), file.data() - 1}).value_or(0) - 1LL};
}

void check_microscope(const Microscope& given) {
  for (const OpticsValue& value : {pixel_size_value, lens_values[0], lens_values[1], lens_values[2]}) {
    if (const auto number = given.*value.field; number && !is_possible(value, *number))
      throw UsageError(
          fmt::format("{} must be from {} to {}, not {}", value.flag, value.least, value.most, *number));
  }
}

MicrographList::MicrographList(Run& run, Kind kind, const std::vector<std::string>& names,
                               const Microscope& given,
                               const std::function<bool(const std::string&, bool)>& is_no_input)
    : kind_(kind) {
  std::vector<MicrographTable> parts;
  std::vector<std::string> files;
  const auto end_files = [&] {
    if (!files.empty()) parts.push_back(add_files(run, std::exchange(files, {})));
  };
  for (const std::string& name : names) {
    for (const std::string& match : matches_of(name, true)) {
      if (is_no_input && is_no_input(match, match != name)) continue;
      if (is_star_file(match)) {
        end_files();
        parts.push_back(add_star(run, match));
      } else {
        files.push_back(match);
      }
    }
  }
  end_files();
  if (items_.empty())
    throw FileError(names.at(0), kind == Kind::movies ? "gives no movies" : "gives no micrographs");
  for (Micrograph& item : items_) {
    if (given.pixel_size) item.microscope.pixel_size = given.pixel_size;
  }
  kind == Kind::images ? mark_unknown_optics(parts) : complete_optics(run, given, parts);
  table_ = MicrographTable::join(std::move(parts));
  keep_first_mentions(run);
}

MicrographTable MicrographList::add_star(Run& run, const std::string& path) {
  lists_.emplace_back(detail::InputFile(path).identity());
  MicrographTable table = MicrographTable::read(path);
  for (const std::string& note : table.notes) run.note(path, note);
  const bool of_movies = kind_ == Kind::movies;
  const char* const label = of_movies ? movie_label : micrograph_label;
  if (table.rows.contains("rlnImageName") || table.rows.contains("rlnCoordinateX"))
    throw FileError(path, fmt::format("lists particles, not {}", of_movies ? "movies" : "micrographs"));
  if (!table.rows.contains(label)) {
    const bool needs_motion = !of_movies && table.rows.contains(movie_label);
    throw FileError(path, fmt::format("has no column {}{}", label,
                                      needs_motion ? "; sum its movies with motion first" : ""));
  }
  const Column names = table.rows[label];
  bool lacks_optics = false;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    const ListedRow row(path, table.rows, i);
    Micrograph& item = items_.emplace_back(micrograph_named(names.text(i)));
    if (item.file.empty() || (item.number && (of_movies || *item.number < 0)))
      row.refuse(detail::excerpt(names.text(i)) + (of_movies ? " names no movie" : " names no micrograph"));
    item.is_listed = true;
    item.microscope.pixel_size = item.listed_pixel_size = row.pixel_size(of_movies);
    for (const OpticsValue& value : lens_values)
      item.microscope.*value.field = row.checked(value, row.number(value.label));
    item.pre_exposure = row.number("rlnMicrographPreExposure").value_or(0);
    if (kind_ != Kind::images) continue;
    item.ctf = row.ctf(item.microscope);
    lacks_optics = lacks_optics || (!item.ctf && row.number("rlnDefocusU").value_or(0) != 0);
  }
  if (lacks_optics)
    run.note(path, "there are defoci without rlnVoltage and rlnSphericalAberration, which give no CTF");
  // The output states the pixel size once, in RELION 3.1's way.
  for (const char* other : {"rlnDetectorPixelSize", "rlnMagnification", "rlnImagePixelSize", "rlnPixelSize"})
    table.rows.erase(other);
  if (table.rows.contains(movie_pixel_label))
    table.set_optics(movie_pixel_label, table.rows[movie_pixel_label]);
  return table;
}

MicrographTable MicrographList::add_files(Run& run, const std::vector<std::string>& paths) {
  const std::size_t first = items_.size();
  for (const std::string& path : paths) {
    Interruption::check();
    const auto numbers =
        kind_ == Kind::movies ? std::vector<std::int64_t>() : numbers_in_stack(path, run.options().open);
    if (numbers.empty()) items_.push_back({path});
    for (const std::int64_t number : numbers) items_.push_back({path, number});
  }
  std::vector<std::string> names;
  for (const Micrograph& item : std::span(items_).subspan(first)) {
    // STAR would take "2@a.mrc" for an image of a.mrc.
    const bool misleads = !item.number && micrograph_named(item.file).number;
    names.push_back((misleads ? "./" : "") + item.name());
  }
  MicrographTable table;
  table.rows.set(kind_ == Kind::movies ? movie_label : micrograph_label, names);
  return table;
}

void MicrographList::keep_first_mentions(Run& run) {
  std::set<std::tuple<std::string, std::string, std::optional<std::int64_t>>> seen;
  std::vector<std::int64_t> rows;
  std::vector<Micrograph> kept;
  for (std::int64_t row = 0; row < std::ssize(items_); ++row) {
    const Micrograph& item = items_[row];
    const bool is_new =
        seen.emplace(place_of(item.file)[0], detail::split_file_name(item.file).dataset, item.number).second;
    if (!is_new && std::ssize(kept) == row) run.note(item.name(), "is named twice; each input counts once");
    if (!is_new) continue;
    rows.push_back(row);
    kept.push_back(item);
  }
  items_ = std::move(kept);
  table_.rows = table_.rows.select(rows);
}

void MicrographList::complete_optics(Run& run, const Microscope& given, std::vector<MicrographTable>& parts) {
  std::vector<std::string> assumed;
  std::vector<std::string> flags;
  std::string first_lacking;
  for (const OpticsValue& value : lens_values) {
    bool lacked = false;
    for (Micrograph& item : items_) {
      std::optional<double>& number = item.microscope.*value.field;
      if (given.*value.field) number = given.*value.field;
      if (!number && first_lacking.empty()) first_lacking = item.name();
      lacked = lacked || !number;
      number = number.value_or(value.usual);
    }
    if (!lacked) continue;
    assumed.push_back(fmt::format(fmt::runtime(value.words), value.usual));
    flags.emplace_back(value.flag);
  }
  auto item = items_.begin();
  for (MicrographTable& part : parts) {
    const auto end = item + part.rows.size();
    for (const OpticsValue& value : lens_values) {
      std::vector<double> numbers;
      for (auto one = item; one != end; ++one) numbers.push_back((one->microscope.*value.field).value());
      part.set_optics(value.label, numbers);
    }
    item = end;
  }
  if (assumed.empty()) return;
  run.note(first_lacking, fmt::format("for lack of its optics, these are assumed: {} (see {})",
                                      fmt::join(assumed, ", "), fmt::join(flags, ", ")));
}

}  // namespace imgcache::jobs
