#include <numeric>

#include "device/launch.cuh"
#include "fft/plans.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/stack_state.hpp"
#include "search/transfer.hpp"

namespace imgcache::detail {
namespace {

struct CropAndTransfer {
  const Complex* from;
  Int3 from_shape;
  BoxFrequencies frequencies;
  Transfer transfer;
  float defocus;
  float scale;
  Complex* to;

  IMGCACHE_PORTABLE void operator()(Site site) const {
    const int row = wrap(signed_index(site.y, frequencies.rows), from_shape.y);
    to[site.flat] = from[std::int64_t{row} * from_shape.x + site.x] *
                    (scale * transfer(frequencies.x(site.x), frequencies.y(site.y), defocus));
  }
};

}  // namespace

DefocusedCtf::DefocusedCtf(const Ctf& ctf, double pixel_size)
    : terms(ctf_polynomial<float>(ctf, pixel_size)),
      turns_an_angstrom(
          ctf_polynomial<float>({.defocus_u = 1, .defocus_v = 1, .voltage = ctf.voltage}, pixel_size).xx) {}

double DefocusedCtf::spread(double frequency, double defocus) const {
  if (terms.correction == CtfCorrection::corrected) return 0;
  const double quadratic = std::max(std::abs(terms.xx), std::abs(terms.yy)) + std::abs(terms.xy) / 2;
  return 2 * frequency * (quadratic + defocus * turns_an_angstrom);
}

RadialCurve cut_off(RadialCurve curve, double frequency) {
  for (int step = 0; step <= curve_steps; ++step) {
    if (curve_frequency(step + 1) > frequency) curve[step] = 0;
  }
  return curve;
}

RadialCurve product(RadialCurve curve, const RadialCurve& other) {
  for (int step = 0; step <= curve_steps; ++step) curve[step] *= other[step];
  return curve;
}

double band_of(const RadialCurve& powers, double share) {
  double rest = share * std::accumulate(powers.begin(), powers.end(), 0.0);
  int step = 0;
  while (step + 1 < curve_steps && (rest -= powers[step]) > 0) ++step;
  return curve_frequency(step + 1);
}

Piece to_piece(Context& context, const RadialCurve& curve) {
  return piece_of(stack_of_rows(context, curve, curve_steps + 1), 0);
}

Image filtered(Context& context, const Image& spectrum, const PixelGrid& sampling, const RadialCurve& curve,
               const DefocusedCtf& ctf, double defocus) {
  const Shape shape = sampling.shape;
  const Piece result = new_piece(state_of(context).store, shape, Domain::real, 1);
  Step step(context);
  const auto from = step.read(piece_of(spectrum, 0));
  const auto gains = step.read(to_piece(context, cut_off(curve, sampling.nyquist())));
  const auto to = step.overwrite(result);
  const auto cropped = step.scratch<Complex>(spectrum_shape(shape).size());
  const InverseFft inverse(step, shape, 1);
  step.begin();
  const double scale =
      1 / std::sqrt(static_cast<double>(shape.size()) * static_cast<double>(spectrum.shape().size()));
  for_each(step.executor(), spectrum_shape(shape), 1,
           CropAndTransfer{reinterpret_cast<const Complex*>(from.get()),
                           to_int3(spectrum_shape(spectrum.shape())),
                           {sampling, shape},
                           {gains.get(), ctf},
                           static_cast<float>(defocus),
                           static_cast<float>(scale),
                           cropped.get()});
  inverse(cropped.get(), to.get());
  return make_image(result);
}

}  // namespace imgcache::detail
