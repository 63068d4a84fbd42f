#include "movies/trajectory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <complex>

#include "core/numbers.hpp"
#include "io/lists/star_tables.hpp"
#include "micrographs/micrograph_table.hpp"

// RELION's shift undoes the drift. It is a free one for each frame, plus a polynomial: {1, x, x², y, y², xy}
// times {z, z², z³}, where x and y go from -0.5 to 0.5 and z counts frames from the first.

namespace imgcache::jobs {
namespace {

using Displacement = std::complex<double>;

constexpr int field_terms = 6;
constexpr int time_terms = 3;
using FieldFit = std::array<Displacement, field_terms>;
using TimeFit = std::array<Displacement, time_terms>;

constexpr int field_samples = 16;  // a side
/// Of x², over the samples.
constexpr double mean_square = (1 - 1.0 / (field_samples * field_samples)) / 12;

/// The least-squares fit by the terms in x and y, less their means. On an even grid those are orthogonal.
FieldFit fit_field(const Drift& drift) {
  FieldFit fit{};
  std::array<double, field_terms> norms{};
  for (int row = 0; row < field_samples; ++row) {
    for (int column = 0; column < field_samples; ++column) {
      const double x = (column + 0.5) / field_samples - 0.5;
      const double y = (row + 0.5) / field_samples - 0.5;
      const std::array<double, field_terms> terms = {1,    x, x * x - mean_square, y, y * y - mean_square,
                                                     x * y};
      const Shift moved = drift.at(x + 0.5, y + 0.5);
      for (int i = 0; i < field_terms; ++i) {
        fit[i] += terms[i] * Displacement(moved.dx, moved.dy);
        norms[i] += terms[i] * terms[i];
      }
    }
  }
  for (int i = 0; i < field_terms; ++i) fit[i] /= norms[i];
  return fit;
}

/// The least-squares fit of one term's course by z, z² and z³, or by fewer if the frames are few.
TimeFit fit_course(std::span<const FieldFit> fields, int term) {
  const auto span = static_cast<double>(fields.size());
  std::array<std::array<double, time_terms>, time_terms> normal{};
  TimeFit fit{};
  const auto used = static_cast<int>(std::min<std::size_t>(fields.size() - 1, time_terms));
  for (std::size_t frame = 1; frame < fields.size(); ++frame) {
    const double z = static_cast<double>(frame) / span;
    for (int i = 0; i < time_terms; ++i) {
      fit[i] += std::pow(z, i + 1) * fields[frame][term];
      for (int j = 0; j < time_terms; ++j) normal[i][j] += std::pow(z, i + j + 2);
    }
  }
  for (int pivot = 0; pivot < used; ++pivot) {
    for (int i = 0; i < used; ++i) {
      if (i == pivot) continue;
      const double factor = normal[i][pivot] / normal[pivot][pivot];
      for (int j = 0; j < used; ++j) normal[i][j] -= factor * normal[pivot][j];
      fit[i] -= factor * fit[pivot];
    }
  }
  for (int i = 0; i < time_terms; ++i)
    fit[i] = i < used ? fit[i] / (normal[i][i] * std::pow(span, i + 1)) : 0;
  return fit;
}

std::vector<FieldFit> fit_fields(std::span<const Drift> drift) {
  std::vector<FieldFit> fields;
  for (const Drift& frame : drift) fields.push_back(fit_field(frame));
  return fields;
}

std::string trajectory_block(std::string_view name) {
  return fmt::format("\n# version 30001\n\ndata_{}\n\n", name);
}

std::string general_block(const Trajectory& of, bool bends, const std::string& path) {
  std::string text = trajectory_block("general");
  const auto put = [&](std::string_view label, const auto& value) {
    text += fmt::format("_{} {}\n", label, value);
  };
  const auto put_real = [&](std::string_view label, double value) {
    put(label, fmt::format("{:.6f}", value));
  };
  put("rlnImageSizeX", of.shape.nx);
  put("rlnImageSizeY", of.shape.ny);
  put("rlnImageSizeZ", of.frames);
  put(movie_label, detail::star_value(of.movie, path));
  if (!of.gain.empty()) put("rlnMicrographGainName", detail::star_value(of.gain, path));
  if (!of.defects.empty()) put("rlnMicrographDefectFile", detail::star_value(of.defects, path));
  put_real("rlnMicrographBinning", of.bin);
  put_real(movie_pixel_label, of.pixel_size);
  put_real("rlnMicrographDoseRate", of.dose);
  put_real("rlnMicrographPreExposure", of.pre_exposure);
  put_real("rlnVoltage", of.voltage);
  put("rlnMicrographStartFrame", of.first_frame + 1);
  if (of.eer_grouping > 0) {
    put("rlnEERUpsampling", std::bit_width(static_cast<unsigned>(of.eer_upsampling)));  // 3 is fourfold
    put("rlnEERGrouping", of.eer_grouping);
  }
  put("rlnMotionModelVersion", bends ? 1 : 0);
  return text;
}

std::string polynomial_block(std::span<const FieldFit> fields) {
  std::array<TimeFit, field_terms> model{};
  for (int term = 1; term < field_terms; ++term) model[term] = fit_course(fields, term);
  // The global shifts have each frame's mean, so the polynomial must have none.
  for (int i = 0; i < time_terms; ++i) model[0][i] = -mean_square * (model[2][i] + model[4][i]);
  std::string text = trajectory_block("local_motion_model") +
                     detail::star_loop_header({"rlnMotionModelCoeffsIdx", "rlnMotionModelCoeff"});
  constexpr int terms = field_terms * time_terms;
  for (int index = 0; index < 2 * terms; ++index) {
    const Displacement moved = model[index % terms / time_terms][index % time_terms];
    text += fmt::format("{} {:.7e}\n", index, 0 - (index < terms ? moved.real() : moved.imag()));
  }
  return text;
}

}  // namespace

Trajectory::Travel Trajectory::travel() const {
  constexpr double early_dose = 4;
  Travel travel;
  const std::vector<FieldFit> fields = fit_fields(drift);
  for (std::int64_t i = 1; i < std::ssize(fields); ++i) {
    const bool is_early = pre_exposure + dose * static_cast<double>(first_frame + i + 1) <= early_dose;
    (is_early ? travel.early : travel.late) += std::abs(fields[i][0] - fields[i - 1][0]);
  }
  return travel;
}

void Trajectory::write(detail::TextOutput& output) const {
  const std::vector<FieldFit> fields = fit_fields(drift);
  const bool bends = std::ranges::any_of(drift, [](const Drift& frame) { return !frame.local.empty(); });
  output.append(general_block(*this, bends, output.path()));

  output.append(
      trajectory_block("global_shift") +
      detail::star_loop_header({"rlnMicrographFrameNumber", "rlnMicrographShiftX", "rlnMicrographShiftY"}));
  constexpr Displacement not_observed(-9999, -9999);
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const std::int64_t own = frame - first_frame;
    const Displacement shift = own >= 0 && own < std::ssize(fields) ? -fields[own][0] : not_observed;
    output.append(fmt::format("{} {:.6f} {:.6f}\n", frame + 1, detail::rounded(shift.real(), 6),
                              detail::rounded(shift.imag(), 6)));
  }
  if (bends) output.append(polynomial_block(fields));

  output.append(trajectory_block("hot_pixels") +
                detail::star_loop_header({"rlnCoordinateX", "rlnCoordinateY"}));
  for (const Offset& pixel : hot_pixels) output.append(fmt::format("{} {}\n", pixel.x, pixel.y));
}

}  // namespace imgcache::jobs
