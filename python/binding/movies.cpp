#include <imgcache/processors.hpp>

#include "binding.hpp"

// Drift, motion, gain references and CTFs. A frame's drift crosses as a row of doubles: dx, dy, dz, score,
// status, and then the pairs of its local drift.

namespace imgcache::python {
namespace {

using DriftRows = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
constexpr std::size_t whole_drift_cells = 5;

/// Returns the rows and their length.
nb::tuple drift_rows(const std::vector<Drift>& drift) {
  std::size_t local = 0;
  for (const Drift& own : drift) local = std::max(local, own.local.size());
  std::vector<double> rows;
  for (const Drift& own : drift) {
    rows.insert(rows.end(), {own.dx, own.dy, own.dz, own.score, static_cast<double>(own.status)});
    rows.insert(rows.end(), own.local.begin(), own.local.end());
    rows.resize(rows.size() + local - own.local.size());
  }
  return nb::make_tuple(to_buffer(rows), whole_drift_cells + local);
}

std::vector<Drift> to_drift(const DriftRows& rows) {
  std::vector<Drift> drift;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += rows.shape(1)) {
    drift.push_back({row[0], row[1], row[2], row[3], static_cast<Status>(static_cast<int>(row[4])),
                     std::vector<float>(row + whole_drift_cells, row + rows.shape(1))});
  }
  return drift;
}

nb::tuple drift_of_stack(Context& context, const Stack& frames, nb::handle progress,
                         const nb::kwargs& keywords) {
  DriftOptions options;
  read(keywords, "reference", options.reference);
  read(keywords, "reference_frame", options.reference_frame);
  read(keywords, "patches", options.patches);
  return drift_rows([&] {
    const WithoutGil released;
    options.progress = [&](std::int64_t done) { released.report(progress, done, frames.size()); };
    return find_drift(context, frames, options);
  }());
}

nb::tuple correct_movie(Context& context, const Stack& frames, const nb::kwargs& keywords) {
  MotionOptions options;
  read(keywords, "dose", options.dose);
  read(keywords, "pre_exposure", options.pre_exposure);
  read(keywords, "pixel_size", options.pixel_size);
  read(keywords, "voltage", options.voltage);
  read(keywords, "gain", options.gain);
  read(keywords, "defects", options.defects);
  read(keywords, "local", options.local);
  read(keywords, "bin", options.bin);
  read(keywords, "unweighted", options.unweighted);
  read(keywords, "power_spectrum", options.power_spectrum);
  CorrectedMovie movie = [&] {
    const WithoutGil released;
    return correct_motion(context, frames, options);
  }();
  std::vector<std::int64_t> hot_pixels;
  for (const Offset& pixel : movie.hot_pixels) hot_pixels.insert(hot_pixels.end(), {pixel.y, pixel.x});
  return nb::make_tuple(std::move(movie.sum), std::move(movie.unweighted), std::move(movie.power_spectrum),
                        drift_rows(movie.drift), to_buffer(hot_pixels));
}

/// Returns the use or None, and whether the gain is flat.
nb::tuple recognise_gain_use(Context& context, const Stack& frames, const Image& gain,
                             const nb::kwargs& keywords) {
  GainOptions options;
  read(keywords, "rotation", options.rotation);
  read(keywords, "flip", options.flip);
  read(keywords, "divides", options.divides);
  const auto [use, flat] = [&] {
    const WithoutGil released;
    return recognise_gain(context, frames, gain, options);
  }();
  return nb::make_tuple(use ? nb::object(nb::make_tuple(use->rotation, use->flip, use->divides)) : nb::none(),
                        flat);
}

Image spectrum_of_stack(Context& context, const Stack& images, const nb::kwargs& keywords) {
  SpectrumOptions options;
  read(keywords, "pixel_size", options.pixel_size);
  read(keywords, "size", options.size);
  const WithoutGil released;
  return power_spectrum(context, images, options);
}

/// Returns each micrograph's CTF or None, score, resolution, status, and picture or None.
nb::list estimate_ctfs(Context& context, const Stack& micrographs, nb::handle progress,
                       const nb::kwargs& keywords) {
  CtfOptions options;
  read(keywords, "pixel_size", options.pixel_size);
  read(keywords, "voltage", options.voltage);
  read(keywords, "spherical_aberration", options.spherical_aberration);
  read(keywords, "amplitude_contrast", options.amplitude_contrast);
  read(keywords, "min_defocus", options.min_defocus);
  read(keywords, "max_defocus", options.max_defocus);
  read(keywords, "phase_shift", options.phase_shift);
  read(keywords, "spectrum", options.spectrum);
  read(keywords, "picture", options.picture);
  std::vector<CtfEstimate> estimates;
  {
    const WithoutGil released;
    micrographs.for_each_batch([&](const Stack& batch, std::int64_t /*position*/) {
      for (const Image& micrograph : batch) {
        estimates.push_back(estimate_ctf(context, micrograph, options));
        released.report(progress, std::ssize(estimates), micrographs.size());
      }
    });
  }
  nb::list results;
  for (CtfEstimate& found : estimates) {
    results.append(nb::make_tuple(found.ctf, found.score, found.resolution, static_cast<int>(found.status),
                                  std::move(found.picture)));
  }
  return results;
}

}  // namespace

void bind_movies(nb::module_& module) {
  module.def("find_drift", drift_of_stack);
  module.def("undo_drift", [](Context& context, const Stack& frames, const DriftRows& rows, bool crop) {
    const std::vector<Drift> drift = to_drift(rows);
    const WithoutGil released;
    return undo_drift(context, frames, drift, {.crop = crop});
  });
  module.def("correct_motion", correct_movie);
  module.def("recognise_gain", recognise_gain_use);
  module.def("orient_gain", [](Context& context, const Image& gain, int rotation, int flip, bool divides) {
    const WithoutGil released;
    return orient_gain(context, gain, {rotation, flip, divides});
  });
  module.def("power_spectrum", spectrum_of_stack);
  module.def("estimate_ctf", estimate_ctfs);
}

}  // namespace imgcache::python
