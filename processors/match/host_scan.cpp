// Each thread takes a tile through a batch of templates, so that its maps never leave the processor's cache.

#include <tuple>

#include "common/operand.hpp"
#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "fft/split.hpp"
#include "image/stack_state.hpp"
#include "match/scan_method.hpp"

namespace imgcache::detail {
namespace {

/// The tiles that cost least. Long ones leave the cache, and so do the columns of a multiple of 64.
Tiling host_tiling(std::int64_t side, std::int64_t width) {
  Tiling best;
  double least = INFINITY;
  for (auto length = fast_length(width + 1); length <= 5 * width + 64; length = fast_length(length + 1)) {
    const Tiling tiling(static_cast<int>(side), static_cast<int>(width), static_cast<int>(length));
    const double cost = (tiling.count + 0.5) * tiling.length * std::log2(tiling.length) *
                        (length % 64 == 0 ? 1.3 : 1) * (length % 7 == 0 || length % 27 == 0 ? 1.2 : 1);
    if (cost < least) std::tie(best, least) = std::pair(tiling, cost);
  }
  return best;
}

struct CutTiles {
  const float* image;
  ScanLayout layout;
  float scale;
  float* tiles;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    tiles[site.flat] = scale * layout.tile_pixel(image, static_cast<int>(site.image), site.x, site.y);
  }
};

template <Keeps Kept>
void tally_row(const float* __restrict scores, int count, MapTerms map, float* __restrict tallies,
               std::int64_t plane) {
#pragma GCC ivdep
  for (int x = 0; x < count; ++x) {
    auto tally = PixelTally<Kept>::load(tallies + x, plane);
    tally.add(scores[x], map);
    tally.store(tallies + x, plane);
  }
}

class HostScan : public Scan::Method {
 public:
  HostScan(Context& its_context, const Image& image, Shape templates, Keeps its_keeps)
      : Method(its_context,
               {host_tiling(image.shape().nx, templates.nx), host_tiling(image.shape().ny, templates.ny)},
               its_keeps),
        tile_{layout.x.length, layout.y.length},
        spectra_(new_piece(state_of(context).store, tile_, Domain::fourier, layout.tiles())),
        inverse_(make_fftw_plan({tile_, 1, true})) {
    Step step(context);
    const auto from = step.read(piece_of(image, 0));
    const auto to = step.overwrite(spectra_);
    const auto tiles = step.scratch<float>(tile_.size() * layout.tiles());
    const ForwardFft transform(step, tile_, layout.tiles());
    step.begin();
    for_each(step.executor(), tile_, layout.tiles(),
             CutTiles{from.get(), layout, 1 / static_cast<float>(tile_.size()), tiles.get()});
    transform(tiles.get(), reinterpret_cast<Complex*>(to.get()));
  }

  std::int64_t batch_size() const override {
    constexpr std::int64_t pixels_between_interruptions = 1 << 25;
    const std::int64_t threads = state_of(context).executor.workers->threads();
    return std::min(batch_limit(context, 2 * spectrum_bytes(tile_)),
                    divide_up(threads * pixels_between_interruptions, layout.plane()));
  }

  void add(const Batch& templates) override {
    const std::int64_t count = templates.images.count;
    Step step(context);
    const Operand from(step, templates.images, false);
    const bool has_terms = templates.partners.count > 0;
    const auto terms = step.read(has_terms ? templates.partners : templates.images);
    const auto image = step.read(spectra_);
    const auto planes = added == 0 ? step.overwrite(tallies) : step.modify(tallies);
    const auto padded = step.scratch<float>(tile_.size() * count);
    const auto spectra = step.scratch<Complex>(spectrum_shape(tile_).size() * count);
    const ForwardFft transform(step, tile_, count);
    step.begin();
    copy_region(step.executor(), from.pixels(), {}, padded.get(), tile_, count);
    transform(padded.get(), spectra.get());
    const TileWork work{layout,
                        inverse_,
                        step.executor().workers,
                        reinterpret_cast<const Complex*>(image.get()),
                        spectra.get(),
                        has_terms ? terms.get() : nullptr,
                        added,
                        static_cast<int>(count),
                        planes.get()};
    with_keeps(keeps, [&](auto kept) {
      step.executor().on_host(layout.tiles(), tile_.size() * count,
                              [work](std::int64_t begin, std::int64_t end) {
                                for (std::int64_t tile = begin; tile < end; ++tile)
                                  work.run<decltype(kept)::value>(static_cast<int>(tile));
                              });
    });
  }

 private:
  struct TileWork {
    ScanLayout layout;
    std::shared_ptr<FftPlan> inverse;
    std::shared_ptr<Workers> workers;
    const Complex* image;
    const Complex* templates;
    const float* terms;
    int first;
    int count;
    float* tallies;

    template <Keeps Kept>
    void run(int tile) const {
      const std::int64_t pitch = layout.x.length;
      const std::int64_t size = spectrum_shape({pitch, layout.y.length}).size();
      const int rows = layout.y.kept_of(tile % layout.y.count);
      const int columns = layout.x.kept_of(tile / layout.y.count);
      float* const corner =
          tallies + pitch * (tile / layout.y.count * layout.y.side + tile % layout.y.count * layout.y.kept);
      if (first == 0) {
        for (std::int64_t i = 0; i < rows * pitch; ++i) PixelTally<Kept>().store(corner + i, layout.plane());
      }
      const Executor at_once{nullptr, workers};
      std::vector<Complex> product(size);
      std::vector<float> map(pitch * layout.y.length);
      const Complex* const own = image + tile * size;
      for (std::int64_t one = 0; one < count; ++one) {
        const ScoreTerms term =
            terms != nullptr ? ScoreTerms{terms[2 * one], terms[2 * one + 1]} : ScoreTerms{1, 0};
        const Complex* const other = templates + one * size;
        for (std::int64_t i = 0; i < size; ++i) product[i] = own[i] * conj(other[i]) * term.scale;
        inverse->run(at_once, product.data(), map.data(), 1, nullptr);
        const MapTerms about(first + static_cast<int>(one), term.offset);
        for (int y = 0; y < rows; ++y)
          tally_row<Kept>(&map[y * pitch], columns, about, corner + y * pitch, layout.plane());
      }
    }
  };

  Shape tile_;
  Piece spectra_;
  std::shared_ptr<FftPlan> inverse_;
};

}  // namespace

std::unique_ptr<Scan::Method> host_scan(Context& context, const Image& image, Shape templates, Keeps keeps) {
  return std::make_unique<HostScan>(context, image, templates, keeps);
}

}  // namespace imgcache::detail
