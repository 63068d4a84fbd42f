#include "classes/listed_particles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <imgcache/core/interruption.hpp>
#include <map>

#include "boxes/csv_picks.hpp"
#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/joined_reader.hpp"
#include "io/lists/star_list.hpp"
#include "micrographs/micrograph_table.hpp"

namespace imgcache::jobs {
namespace {

using detail::StarField;

/// Numbers keys from 0, as they come.
template <class Key>
std::int32_t number_for(std::map<Key, std::int32_t>& numbers, const Key& key) {
  return numbers.try_emplace(key, static_cast<std::int32_t>(numbers.size())).first->second;
}

/// How many of the particle's pixels a micrograph's pixel spans. Where that is not stated, it errs on the
/// large side, so that neighbours are not taken for one particle.
double coordinate_scale(const detail::StarRow& row, std::optional<double> of_stack) {
  if (of_stack == detail::placeholder_pixel_size) of_stack.reset();
  const auto own = row.stated_pixel_size() ? row.stated_pixel_size() : of_stack;
  if (!own) return 1;
  if (const double size = row[StarField::micrograph_pixel_size].value_or(0); size > 0) return size / *own;
  // RELION's particles state only the movies', which motion correction may have binned by two.
  const double size = row[StarField::movie_pixel_size].value_or(0);
  return size > 0 ? std::min(2 * size / *own, 1.0) : 1;
}

class ParticleLister {
 public:
  explicit ParticleLister(const detail::OpenFile& file)
      : reader_(file.reader()), joined_(detail::as_joined(&reader_)) {
    if (joined_ == nullptr) add_source(file.path(), reader_.list());
    for (std::size_t part = 0; joined_ != nullptr && part < joined_->parts(); ++part)
      add_source(joined_->part(part).path, joined_->part(part).list);
  }

  ListedParticle at(std::int64_t position) {
    const auto [part, row] =
        joined_ != nullptr ? joined_->origin(position) : detail::JoinedReader::Origin{0, position};
    Source& source = sources_[part];
    const detail::ListedImage image = source.list ? source.list->image(row) : detail::ListedImage();
    ListedParticle particle{.file = source.files[image.file],
                            .number = source.list ? std::max(image.number, 0) : row};
    std::array<std::string_view, labels.size() + 1> cells;
    if (source.star != nullptr) {
      source.star->table().for_each_value(row, [&](std::size_t column, std::string_view value) {
        cells[source.cells[column]] = detail::unquoted(value);
      });
    }
    const auto& [micrograph, x, y, z, tube, group, optics, other] = cells;
    particle.group = 1 + number_for(groups_, {part, optics, group.empty() ? micrograph : group});

    const auto coordinate = [](std::string_view cell) {
      constexpr double largest = 1e7;
      const double value = detail::to_number<double>(cell).value_or(0);
      return std::abs(value) < largest ? value : 0;
    };
    // Zeros fill the columns of inputs that had none. Segments of filaments overlap on purpose, as do the
    // particles of a tomogram when seen from above.
    if (micrograph.empty() || micrograph == "None" || (coordinate(x) == 0 && coordinate(y) == 0) ||
        coordinate(z) != 0 || coordinate(tube) != 0)
      return particle;
    const auto [scale, is_new] = source.scales.try_emplace(optics);
    if (is_new) scale->second = coordinate_scale(source.star->numbers(row), reader_.info().pixel_size);
    particle.micrograph = number_for(micrographs_, micrograph);
    particle.x = static_cast<float>(coordinate(x) * scale->second);
    particle.y = static_cast<float>(coordinate(y) * scale->second);
    return particle;
  }

 private:
  static constexpr std::array labels = {micrograph_label, coordinate_x_label, coordinate_y_label,
                                        "rlnCoordinateZ", "rlnHelicalTubeID", "rlnGroupName",
                                        "rlnOpticsGroup"};

  /// One of the input's files.
  struct Source {
    std::shared_ptr<const detail::ImageList> list;
    const detail::StarList* star = nullptr;
    std::vector<std::int32_t> files{};            ///< the numbers of those that hold its images
    std::vector<std::size_t> cells{};             ///< each column's place in `labels`, or one beyond them
    std::map<std::string_view, double> scales{};  ///< by optics group
  };

  void add_source(const std::string& path, const std::shared_ptr<const detail::ImageList>& list) {
    Source& source = sources_.emplace_back(Source{list, dynamic_cast<const detail::StarList*>(list.get())});
    if (!list) return source.files.push_back(file_number(path));
    const detail::ListedPaths paths = list->paths();
    for (const std::string_view name : list->files())
      source.files.push_back(file_number(paths.find(name).value_or(std::string(name))));
    if (source.star == nullptr) return;
    source.cells.assign(source.star->table().labels.size(), labels.size());
    for (std::size_t place = 0; place < labels.size(); ++place) {
      if (const auto column = source.star->table().column(labels[place])) source.cells[*column] = place;
    }
  }

  /// The same however the path is spelt.
  std::int32_t file_number(const std::string& path) {
    const auto [file, dataset] = detail::split_file_name(path);
    std::error_code failure;
    const std::string whole = std::filesystem::canonical(file, failure);
    return number_for(files_, {failure ? file : whole, dataset});
  }

  const detail::Reader& reader_;
  const detail::JoinedReader* joined_;
  std::vector<Source> sources_;
  std::map<std::pair<std::string, std::string>, std::int32_t> files_;
  std::map<std::string_view, std::int32_t> micrographs_;
  std::map<std::tuple<std::size_t, std::string_view, std::string_view>, std::int32_t> groups_;
};

}  // namespace

std::vector<ListedParticle> list_particles(const Input& particles) {
  ParticleLister lister(particles.file);
  std::vector<ListedParticle> listed(particles.images.size());
  for (std::int64_t i = 0; i < std::ssize(listed); ++i) {
    if (i % 4096 == 0) Interruption::check();
    listed[i] = lister.at(particles.first + i);
  }
  return listed;
}

}  // namespace imgcache::jobs
