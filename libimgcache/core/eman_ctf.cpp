#include "core/eman_ctf.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/angles.hpp"
#include "core/header_keys.hpp"
#include "core/numbers.hpp"

// "E" + defocus dfdiff dfang bfactor ampcont kV Cs apix, then the curves of the background and the SNR.
// EMAN1's form is "O" + -defocus bfactor amplitude ampcont, four terms of the noise, and kV Cs apix.

namespace imgcache {
namespace {

using detail::contrast_key;
using detail::corrected_key;
using detail::ctf_key;
using detail::flipped_key;
using detail::premultiplied_key;
using detail::replaced_ctf_key;
using std::numbers::pi;

constexpr double angstroms_per_micron = 1e4;
constexpr double degree = pi / 180;
constexpr std::string_view blanks = " \t\r\n";

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

/// The fields of the "E" form.
struct EmanCtf {
  double defocus = 0;  // microns
  double difference = 0;
  double angle = 0;
  double b_factor = 0;
  double contrast = 0;  // percent
  double voltage = 0;
  double aberration = 0;
  double pixel_size = 0;
  std::string_view curves;
};

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
  constexpr std::size_t shown = 60;
  throw InvalidArgument(
      fmt::format("the CTF '{}{}' {}", text.substr(0, shown), text.size() > shown ? "..." : "", cause));
}

/// Takes the first `count` numbers off `rest`, which is the end of `text`.
template <std::size_t count>
std::array<double, count> take_numbers(std::string_view text, std::string_view& rest) {
  std::array<double, count> numbers{};
  for (std::size_t i = 0; i < count; ++i) {
    rest = after_blanks(rest);
    if (rest.empty()) refuse(text, fmt::format("has {} numbers, but needs {}", i, count));
    const std::string_view word = rest.substr(0, rest.find_first_of(blanks));
    const auto number = detail::to_number<double>(word);
    if (!number) {
      const char* hint = word.find(',') == std::string_view::npos ? "" : "; decimals need a point";
      refuse(text, fmt::format("has something other than a number in place {}{}", i + 1, hint));
    }
    numbers[i] = *number;
    rest.remove_prefix(word.size());
  }
  return numbers;
}

EmanCtf parse(std::string_view text) {
  text = after_blanks(text.substr(0, text.find_last_not_of(blanks) + 1));
  if (!text.starts_with('E') && !text.starts_with('O')) refuse(text, "starts with neither E nor O");
  std::string_view rest = text.substr(1);
  if (text[0] == 'E') {
    const auto n = take_numbers<8>(text, rest);
    return {n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], rest};
  }
  const auto n = take_numbers<11>(text, rest);
  if (!std::isfinite(4 * n[1])) refuse(text, "has too large a B factor");
  return {-n[0], 0, 0, 4 * n[1], 100 * n[3], n[8], n[9], n[10]};
}

bool is_set(const Header& header, const char* key) {
  if (const auto* flag = header.find<bool>(key)) return *flag;
  if (const auto* whole = header.find<std::int64_t>(key)) return *whole != 0;
  const auto* real = header.find<double>(key);
  return real != nullptr && *real != 0;
}

/// EMAN2 has one number for the whole phase: its sine, continued beyond a quarter turn to 200%.
double contrast_percent(const Ctf& ctf) {
  if (ctf.phase_shift == 0) return 100 * ctf.amplitude_contrast;
  const double phase = std::remainder(std::asin(ctf.amplitude_contrast) + ctf.phase_shift * degree, 2 * pi);
  return 100 * (std::abs(phase) <= pi / 2 ? std::sin(phase) : std::copysign(2, phase) - std::sin(phase));
}

/// Parts that phase again. Without a stated contrast, it is all contrast as far as one can be.
void split_phase(double percent, const double* stated_contrast, Ctf& ctf) {
  const double sine = percent / 100;
  const bool stated = stated_contrast != nullptr && std::abs(*stated_contrast) <= 1;
  if (!stated && sine >= 0 && sine <= 1) {
    ctf.amplitude_contrast = sine;
    return;
  }
  const double sign = std::copysign(1, sine);
  const double phase = std::abs(sine) <= 1 ? std::asin(sine) : sign * pi - std::asin(2 * sign - sine);
  ctf.amplitude_contrast = stated ? detail::rounded(*stated_contrast, 6) : 0;  // files hold it as a float
  const double shift = (phase - std::asin(ctf.amplitude_contrast)) / degree;
  ctf.phase_shift = detail::rounded(stated ? detail::wrap_degrees(shift + 90) - 90 : shift, 6);
}

/// Zeros if the string is absent or malformed.
EmanCtf fields_under(const char* key, const Header& header) {
  const auto* text = header.find<std::string>(key);
  try {
    return text != nullptr ? parse(*text) : EmanCtf();
  } catch (const InvalidArgument&) {
    return {};
  }
}

}  // namespace

std::optional<double> detail::pixel_size_of_ctf(const Header& header) {
  const EmanCtf stored = fields_under(ctf_key, header);
  return stored.voltage > 0 ? std::optional(std::max(stored.pixel_size, 0.0)) : std::nullopt;
}

std::optional<Ctf> detail::read_eman_ctf(const Header& header) {
  const auto* text = header.find<std::string>(ctf_key);
  if (text == nullptr) throw InvalidArgument("the header's attribute 'ctf' is neither a Ctf nor a string");

  const EmanCtf stored = parse(*text);
  if (stored.voltage == 0 && stored.defocus == 0) return std::nullopt;  // one that was never filled in
  if (stored.voltage <= 0) refuse(*text, "has a voltage that is not positive");
  if (std::abs(stored.contrast) > 200) refuse(*text, "has an amplitude contrast beyond 200%");

  Ctf ctf{.defocus_u = (stored.defocus + stored.difference / 2) * angstroms_per_micron,
          .defocus_v = (stored.defocus - stored.difference / 2) * angstroms_per_micron,
          .defocus_angle = stored.angle,
          .voltage = stored.voltage,
          .spherical_aberration = stored.aberration};
  if (!std::isfinite(std::abs(ctf.defocus_u) + std::abs(ctf.defocus_v)))
    refuse(*text, "has too large a defocus");
  split_phase(stored.contrast, header.find<double>(contrast_key), ctf);
  return ctf;
}

CtfCorrection detail::flagged_correction(const Header& header) {
  return is_set(header, corrected_key)       ? CtfCorrection::corrected
         : is_set(header, premultiplied_key) ? CtfCorrection::premultiplied
         : is_set(header, flipped_key)       ? CtfCorrection::phase_flipped
                                             : CtfCorrection::none;
}

Header eman_attributes(Header header) {
  if (header.find<Ctf>(ctf_key) != nullptr) {
    const Ctf ctf = header.ctf().value();
    const auto brief = [](double value) { return detail::rounded(value, 10); };
    const EmanCtf earlier = fields_under(replaced_ctf_key, header);
    header.set(ctf_key, fmt::format(FMT_COMPILE("E{} {} {} {} {} {} {} {}{}"),
                                    brief((ctf.defocus_u + ctf.defocus_v) / 2 / angstroms_per_micron),
                                    brief((ctf.defocus_u - ctf.defocus_v) / angstroms_per_micron),
                                    brief(ctf.defocus_angle), earlier.b_factor, brief(contrast_percent(ctf)),
                                    ctf.voltage, brief(ctf.spherical_aberration),
                                    brief(header.pixel_size().value_or(earlier.pixel_size)),
                                    earlier.curves.empty() ? " -1 0 0" : earlier.curves));
    if (ctf.phase_shift != 0 || ctf.amplitude_contrast < 0) header.set(contrast_key, ctf.amplitude_contrast);
    // Multiplying by the CTF flips the phases too, which is all that EMAN2 can be told.
    if (ctf.correction != CtfCorrection::none) header.set(flipped_key, std::int64_t{1});
    if (ctf.correction == CtfCorrection::premultiplied) header.set(premultiplied_key, std::int64_t{1});
    if (ctf.correction == CtfCorrection::corrected) header.set(corrected_key, std::int64_t{1});
  }
  header.erase(replaced_ctf_key);
  return header;
}

}  // namespace imgcache
