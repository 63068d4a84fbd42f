// What a plain batched FFTW loop gets on the maps workload, on one core. Usage: fftw_baseline BOX COUNT

#include <fftw3.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <random>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  const int box = argc > 1 ? std::stoi(argv[1]) : 128;
  const std::size_t count = argc > 2 ? std::stoul(argv[2]) : 4096;
  constexpr int batch = 16;
  const std::array size = {box, box};
  const int pixels = box * box;
  const int bins = box * (box / 2 + 1);
  std::vector<float> images(count * pixels);
  std::vector<float> maps(images.size());
  std::vector<std::complex<float>> spectra(std::size_t{batch} * bins);
  auto* const work = reinterpret_cast<fftwf_complex*>(spectra.data());
  fftwf_plan forward = fftwf_plan_many_dft_r2c(2, size.data(), batch, images.data(), nullptr, 1, pixels, work,
                                               nullptr, 1, bins, FFTW_MEASURE);
  fftwf_plan inverse = fftwf_plan_many_dft_c2r(2, size.data(), batch, work, nullptr, 1, bins, maps.data(),
                                               nullptr, 1, pixels, FFTW_MEASURE);
  std::minstd_rand random(box);
  std::generate(images.begin(), images.end(),
                [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  fftwf_execute(forward);
  const std::vector reference(spectra.begin(), spectra.begin() + bins);

  std::array<double, 6> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t first = 0; first + batch <= count; first += batch) {
      fftwf_execute_dft_r2c(forward, &images[first * pixels], work);
      for (int image = 0; image < batch; ++image) {
        for (int bin = 0; bin < bins; ++bin) {
          const std::complex<float> a = spectra[image * bins + bin];
          const std::complex<float> b = reference[bin];
          spectra[image * bins + bin] = {a.real() * b.real() + a.imag() * b.imag(),
                                         a.imag() * b.real() - a.real() * b.imag()};
        }
      }
      fftwf_execute_dft_c2r(inverse, work, &maps[first * pixels]);
    }
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  fmt::print(R"({{"peer": "fftw", "workload": "maps", "box": {}, "rate": {:.4g}, "unit": "images/s"}})"
             "\n",
             box, static_cast<double>(count - count % batch) / times[3]);
  fftwf_destroy_plan(forward);
  fftwf_destroy_plan(inverse);
} catch (const std::exception&) {
  std::fputs("usage: fftw_baseline BOX COUNT\n", stderr);
  return 2;
}
