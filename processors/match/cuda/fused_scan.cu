// Plans and launches the passes of fused_passes.cuh.

#include <imgcache/core/bytes.hpp>
#include <optional>

#include "device/launch.cuh"
#include "image/stack_state.hpp"
#include "match/cuda/fused_passes.cuh"

namespace imgcache::detail {
namespace {

constexpr std::array tile_lengths = {256, 512, 1024, 2048, 4096};

template <std::size_t Index = 0, class Body>
void with_tile_length(int length, const Body& body) {
  if constexpr (Index < tile_lengths.size()) {
    if (length == tile_lengths[Index]) return body(std::integral_constant<int, tile_lengths[Index]>());
    with_tile_length<Index + 1>(length, body);
  }
}

/// For one pair's maps, by the picoseconds that an H100 takes for each value of a transform.
double cost_of(const ScanLayout& layout) {
  // A block of long columns has so few that it writes parts of sectors.
  const int length = layout.y.length;
  const double column = length == 256 ? 2.2 : length <= 1024 ? 2.75 : length / 180.0;
  const double row = 2.8;
  return layout.x.length * (row * (1.3 * layout.y.width + static_cast<double>(layout.lines())) +
                            column * length * (1 + layout.tiles()));
}

ScanLayout cheapest_layout(Shape image, Shape templates) {
  std::optional<ScanLayout> best;
  for (const bool transposed : {false, true}) {
    const Int3 side = to_int3(transposed ? Shape{image.ny, image.nx} : image);
    const Int3 width = to_int3(transposed ? Shape{templates.ny, templates.nx} : templates);
    for (const int x : tile_lengths) {
      for (const int y : tile_lengths) {
        if (x < width.x || y < width.y) continue;
        const ScanLayout layout{{side.x, width.x, x}, {side.y, width.y, y}, transposed};
        if (!best || cost_of(layout) < cost_of(*best)) best = layout;
      }
    }
  }
  return *best;
}

struct CutComplexTiles {
  const float* image;
  ScanLayout layout;
  float scale;
  Complex* tiles;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    tiles[site.flat] = {scale * layout.tile_pixel(image, static_cast<int>(site.image), site.x, site.y), 0};
  }
};

struct PairTemplates {
  const float* templates;
  const float* terms;
  std::int64_t count;
  ScanLayout layout;
  Complex* pairs;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const auto pixel = [&](std::int64_t one) {
      if (one == count) return 0.0F;
      const float* const own = templates + one * layout.x.width * layout.y.width;
      return own[layout.offset(site.x, site.y, layout.x.width, layout.y.width)] *
             (terms != nullptr ? terms[2 * one] : 1);
    };
    // A correlation conjugates its template.
    pairs[site.flat] = {pixel(2 * site.image), -pixel(2 * site.image + 1)};
  }
};

const Complex* as_complex(const Step::Ref<const float>& floats) {
  return reinterpret_cast<const Complex*>(floats.get());
}

class FusedScan : public Scan::Method {
 public:
  FusedScan(Context& its_context, const Image& image, Shape templates, Keeps its_keeps)
      : Method(its_context, cheapest_layout(image.shape(), templates), its_keeps),
        row_phases_(phases_of(layout.x.length)),
        column_phases_(phases_of(layout.y.length)),
        spectra_(new_piece(state_of(context).store, {2 * layout.x.length, layout.y.length}, Domain::real,
                           layout.tiles())) {
    const Shape tile{layout.x.length, layout.y.length};
    Step step(context);
    const auto from = step.read(piece_of(image, 0));
    const auto along_rows = step.read(row_phases_);
    const auto along_columns = step.read(column_phases_);
    const auto to = step.overwrite(spectra_);
    const auto rows = step.scratch<Complex>(tile.size() * layout.tiles());
    step.begin();
    for_each(step.executor(), tile, layout.tiles(),
             CutComplexTiles{from.get(), layout, 1 / static_cast<float>(tile.size()), rows.get()});
    launch_rows(step, rows.get(), layout.x.length, tile.ny * layout.tiles(), as_complex(along_rows),
                rows.get());
    with_tile_length(layout.y.length, [&](auto length) {
      launch(step.executor(), transform_columns<length>, column_groups() * layout.tiles(), 256, 0, rows.get(),
             layout.x.length, as_complex(along_columns), reinterpret_cast<Complex*>(to.get()));
    });
  }

  std::int64_t batch_size() const override {
    // Each batch reads and writes the tallies, which costs as much as two pairs.
    const std::int64_t bytes =
        bytes_of<Complex>(layout.plane() + layout.y.width * (layout.x.length + layout.x.width));
    const std::int64_t pairs = std::min(std::clamp<std::int64_t>(1_GiB / bytes, 32, 1024),
                                        items_within(context, Share::tables, bytes));
    return 2 * std::max<std::int64_t>(pairs, 1);
  }

  void add(const Batch& templates) override {
    const std::int64_t count = templates.images.count;
    const std::int64_t pairs = divide_up(count, 2);
    const Shape box{layout.x.width, layout.y.width};
    Step step(context);
    const auto from = step.read(templates.images);
    const bool has_terms = templates.partners.count > 0;
    const auto given = step.read(has_terms ? templates.partners : templates.images);
    const auto image = step.read(spectra_);
    const auto along_rows = step.read(row_phases_);
    const auto along_columns = step.read(column_phases_);
    const auto planes = added == 0 ? step.overwrite(tallies) : step.modify(tallies);
    const auto paired = step.scratch<Complex>(box.size() * pairs);
    const auto rows = step.scratch<Complex>(box.ny * layout.x.length * pairs);
    const auto lines = step.scratch<Complex>(layout.plane() * pairs);
    step.begin();

    const float* const terms = has_terms ? given.get() : nullptr;
    for_each(step.executor(), box, pairs, PairTemplates{from.get(), terms, count, layout, paired.get()});
    launch_rows(step, paired.get(), layout.x.width, box.ny * pairs, as_complex(along_rows), rows.get());
    with_tile_length(layout.y.length, [&](auto length) {
      const int together = layout.y.length == 256 ? 4 : 16;
      launch(step.executor(), correlate_columns<length>, dim3(together, pairs, column_groups() / together),
             256, 0,
             ColumnPass{layout, as_complex(image), rows.get(), as_complex(along_columns), lines.get()});
    });
    const RowPass pass{layout.lines(),          lines.get(), as_complex(along_rows), terms, added,
                       static_cast<int>(count), planes.get()};
    with_tile_length(layout.x.length, [&](auto length) {
      with_keeps(keeps, [&](auto kept) {
        constexpr int size = decltype(length)::value;
        launch(step.executor(), tally_rows<size, kept>, row_blocks<size>(pass.rows), RowFft<size>::threads, 0,
               pass);
      });
    });
  }

 private:
  Piece phases_of(int length) const {
    std::vector<float> floats;
    for (const Complex phase : line_phases(length)) floats.insert(floats.end(), {phase.re, phase.im});
    return piece_of(stack_of_rows(context, floats, std::ssize(floats)), 0);
  }

  int column_groups() const { return layout.x.length * layout.y.length / 4096; }

  template <int Length>
  static unsigned row_blocks(std::int64_t rows) {
    return static_cast<unsigned>(divide_up(rows, RowFft<Length>::threads / RowFft<Length>::members));
  }

  void launch_rows(const Step& step, const Complex* rows, int width, std::int64_t count,
                   const Complex* phases, Complex* spectra) const {
    with_tile_length(layout.x.length, [&](auto length) {
      launch(step.executor(), transform_rows<length>, row_blocks<length>(count), RowFft<length>::threads, 0,
             rows, width, count, phases, spectra);
    });
  }

  Piece row_phases_;
  Piece column_phases_;
  Piece spectra_;
};

}  // namespace

std::unique_ptr<Scan::Method> fused_scan(Context& context, const Image& image, Shape templates, Keeps keeps) {
  return std::make_unique<FusedScan>(context, image, templates, keeps);
}

}  // namespace imgcache::detail
