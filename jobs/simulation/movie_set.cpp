#include "simulation/movie_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <cmath>
#include <filesystem>
#include <imgcache/processors/apply_ctf.hpp>
#include <imgcache/processors/fft.hpp>

#include "core/angles.hpp"
#include "core/keyed_random.hpp"
#include "core/workers.hpp"
#include "simulation/movie_scene.hpp"
#include "tables/star_columns.hpp"

namespace imgcache::jobs {
namespace {

/// Electrons a square angstrom in all frames.
constexpr double simulated_dose = 40;
/// The variance of the ice before the CTF, over that of the counting noise in a movie's sum.
constexpr double ice_variance = 1;

constexpr std::string_view molecule_columns = "image,x,y,reference,alpha,rot,tilt,psi";
constexpr std::string_view frame_columns = "image,frame,dx,dy,defocus_u,defocus_v,defocus_angle";

float count_electrons(double mean, detail::KeyedRandom& random) {
  if (!(mean > 0)) return 0;
  if (mean < 20) return static_cast<float>(boost::random::poisson_distribution<int>(mean)(random));
  // A normal number with Poisson's skew is several times as quick.
  const double z = boost::random::normal_distribution<double>()(random);
  return static_cast<float>(std::max(std::round(mean + std::sqrt(mean) * z + (z * z - 1) / 6), 0.0));
}

class MovieMaker {
 public:
  MovieMaker(const SimulateJob& job, const Simulation& simulation, Run& run)
      : job_(job),
        run_(run),
        cache_(CacheOptions{.device = Device::cpu(),
                            .host_memory = run.options().host_memory,
                            .spill_dir = run.options().spill_dir,
                            .threads = run.options().threads}),
        shape_{job.size, job.size},
        phantom_(job.options.box, job.options.views),
        workers_(run.options().threads),
        electrons_(simulated_dose * simulation.pixel_size() * simulation.pixel_size()),
        scale_(phantom_.unit_scale(workers_)) {
    header_.set_pixel_size(simulation.pixel_size());
  }

  const Phantom& phantom() const { return phantom_; }

  /// Its projections are the references.
  Stack map() const {
    const std::int64_t box = job_.options.box;
    std::vector<float> voxels(box * box * box);
    phantom_.add_to_map(scale_, voxels.data());
    Stack map(run_.cache(), {box, box, box}, voxels);
    map.set_header(0, header_);
    return map;
  }

  void write(const MovieScene& scene, StackWriter& writer) {
    const Image spectrum = apply_ctf(context_, fft(context_, specimen(scene))[0], CtfOperation::multiply);
    const double each = electrons_ / static_cast<double>(job_.frames);
    // The counting noise of the sum is this share of its mean.
    const double unit = 1 / std::sqrt(electrons_);
    for (std::int64_t number = 0; number < job_.frames; ++number) {
      Image frame = ifft(context_, shift(context_, spectrum, scene.drift[number]));
      {
        const auto pixels = context_.acquire(modify_cpu(frame));
        for_each_pixel(scene, number + 1, pixels.data(), [&](float contrast, auto& random) {
          return count_electrons(each * (1 - unit * contrast), random);
        });
      }
      writer.append(Stack(frame).with_headers(
          [header = header_](Header& own, std::int64_t /*position*/) { own = header; }));
      run_.check();
    }
    writer.flush();
  }

 private:
  /// Each row of each layer has its own random numbers, so the threads do not matter.
  template <class Change>
  void for_each_pixel(const MovieScene& scene, std::int64_t layer, float* pixels, Change change) {
    workers_.parallel_for(shape_.ny, 16, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t y = begin; y < end; ++y) {
        detail::KeyedRandom random(scene.seed, layer * shape_.ny + y);
        for (float& pixel : std::span(pixels + y * shape_.nx, shape_.nx)) pixel = change(pixel, random);
      }
    });
  }

  /// Bright molecules in ice, in standard deviations of the counting noise.
  Stack specimen(const MovieScene& scene) {
    std::vector<float> pixels(shape_.size());
    for_each_pixel(scene, 0, pixels.data(), [](float /*zero*/, auto& random) {
      return static_cast<float>(
          boost::random::normal_distribution<double>(0, std::sqrt(ice_variance))(random));
    });
    for (const MovieScene::Molecule& molecule : scene.molecules) {
      phantom_.project_at(molecule.reference, {.alpha = molecule.alpha}, scale_ * std::sqrt(job_.options.snr),
                          molecule.centre, job_.size, pixels.data());
    }
    Stack image(cache_, shape_, pixels);
    Header header = header_;
    Ctf ctf = scene.ctf;
    ctf.correction = CtfCorrection::corrected;
    header.set_ctf(ctf);
    image.set_header(0, header);
    return image;
  }

  const SimulateJob& job_;
  Run& run_;
  Cache cache_;  ///< on the CPU, as a GPU's rounding would change some counts
  Context context_{cache_};
  Shape shape_;
  Phantom phantom_;
  detail::Workers workers_;
  double electrons_;  ///< on a pixel, in all frames
  double scale_;
  Header header_;
};

void write_movie_list(detail::TextOutput& file, const std::vector<std::string>& movies, double pixel_size) {
  using detail::star_cell;
  const Ctf scope;
  file.append(detail::star_remarks(detail::home_remark_for(detail::ListedPaths(file.path()), movies, true)));
  file.append(
      "# version 30001\n\ndata_optics\n\n" +
      detail::star_loop_header({"rlnOpticsGroupName", "rlnOpticsGroup", "rlnMicrographOriginalPixelSize",
                                "rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast"}));
  file.append(fmt::format("opticsGroup1 1 {} {} {} {}\n", star_cell(pixel_size), star_cell(scope.voltage),
                          star_cell(scope.spherical_aberration), star_cell(scope.amplitude_contrast)));
  file.append("\n# version 30001\n\ndata_movies\n\n" +
              detail::star_loop_header({"rlnMicrographMovieName", "rlnOpticsGroup"}));
  for (const std::string& movie : movies) file.append(detail::star_value(movie, file.path()) + " 1\n");
}

}  // namespace

void write_movie_set(const SimulateJob& job, const Simulation& simulation, Run& run) {
  const auto [first, last] = select_images(job.folder, run.options().images, job.movies, std::identity());
  const std::filesystem::path folder = job.folder;
  Outputs& outputs = run.outputs();
  const auto open_table = [&](const char* name, std::string_view columns) -> detail::OutputFile& {
    detail::OutputFile& file = outputs.text(outputs.protect(folder / name, columns));
    file.append(fmt::format("{}\n", columns));
    return file;
  };
  detail::OutputFile& molecules = open_table("molecules.csv", molecule_columns);
  detail::OutputFile& frames = open_table("frames.csv", frame_columns);
  StackWriter& map = outputs.stack(outputs.protect(folder / "map.mrc"));
  if (!run.options().write.type && !run.options().write.float16) outputs.set_type(PixelType::uint16);
  std::vector<std::string> names;
  std::vector<StackWriter*> writers;
  for (std::int64_t movie = first; movie < last; ++movie) {
    names.push_back(outputs.protect(folder / fmt::format("movie_{:03}.mrcs", movie)));
    writers.push_back(&outputs.stack(names.back()));
  }
  write_movie_list(outputs.poses(outputs.protect(folder / "movies.star")), names, simulation.pixel_size());

  run.start(last - first);
  MovieMaker maker(job, simulation, run);
  map.append(maker.map());
  for (std::int64_t image = 0; image < last - first; ++image) {
    const MovieScene scene(job, first + image);
    maker.write(scene, *writers[image]);
    for (const auto& [centre, reference, alpha] : scene.molecules) {
      const Orientation view = maker.phantom().direction(reference);
      molecules.append(fmt::format("{},{:.3f},{:.3f},{},{:.3f},{:.3f},{:.3f},{:.3f}\n", image, centre.x,
                                   centre.y, reference, alpha, view.rot, view.tilt,
                                   detail::wrap_degrees(-alpha)));
    }
    for (std::int64_t frame = 0; const Shift& moved : scene.drift) {
      frames.append(fmt::format("{},{},{:.3f},{:.3f},{:.1f},{:.1f},{:.1f}\n", image, frame++, moved.dx,
                                moved.dy, scene.ctf.defocus_u, scene.ctf.defocus_v, scene.ctf.defocus_angle));
    }
    run.advance(image + 1);
  }
}

}  // namespace imgcache::jobs
