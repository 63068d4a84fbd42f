// Each statement here makes one function of the Python package, for images, stacks, arrays and files. After a
// change, `python tests/python/stub.py` writes its types into imgcache/__init__.pyi.

#include <cmath>
#include <imgcache/processors.hpp>

#include "operation.hpp"

namespace imgcache::python {
namespace {

void add_everyday_operations(Operations& operations) {
  operations.add("normalise", normalise,
                 R"(Gives each image, or its background, a mean of 0 and a standard deviation of 1.

Args:
    diameter: In pixels. With it, only the pixels beyond a circle or sphere of this diameter are measured.
)",
                 Keywords<NormaliseOptions>{{"diameter", &NormaliseOptions::diameter}});

  operations.add("mask", mask,
                 R"(Multiplies by a soft circle or sphere about the centre pixel, the one that align() uses.

Args:
    diameter: In pixels, where the mask reaches 0. Default: the largest even diameter that the box holds.
    edge: The width over which it falls. Default: 3 pixels, or a 32nd of a large diameter.
    angstroms: Takes those two in angstroms, by the pixel size in each header.
)",
                 Keywords<MaskOptions>{{"diameter", &MaskOptions::diameter},
                                       {"edge", &MaskOptions::edge},
                                       {"angstroms", &MaskOptions::angstroms}});

  operations.add(
      "filter", filter,
      R"(Multiplies each frequency by all of the gains given. A Fourier image gives a Fourier image.

Args:
    lowpass: In angstroms. The gain is one half there, and falls from 1 to 0 within 15% of that frequency.
    highpass: In angstroms, with the opposite gain.
    b_factor: In square angstroms: exp(-B s^2 / 4). A negative one sharpens.
    whiten: First removes the mean, and divides by the image's own mean amplitude at each radius.
    curve: The gain at each ring of radial_profile() and frc(). It is interpolated, and the last holds beyond.
    pixel_size: In angstroms, in place of the headers'. With 1, the others count pixels.
)",
      Keywords<FilterOptions>{{"lowpass", &FilterOptions::lowpass},
                              {"highpass", &FilterOptions::highpass},
                              {"b_factor", &FilterOptions::b_factor},
                              {"whiten", &FilterOptions::whiten},
                              {"curve", &FilterOptions::curve},
                              {"pixel_size", &FilterOptions::pixel_size}});

  operations.add("resample", resample,
                 R"(The same field of view in more or fewer pixels, by Fourier padding or cropping.

The mean stays, the centre pixel stays the centre pixel, and the header's pixel size and pose follow.

Args:
    shape: Of one result, such as (ny, nx).
)",
                 Argument<Shape>{"shape"});

  operations.add("bin", bin, R"(Resamples to pixels that are exactly `factor` times as large.

Where that does not divide a side, the image is first clipped about its centre to a multiple.
)",
                 Argument<std::int64_t>{"factor"});

  operations.add(
      "shift",
      [](Context& context, const Stack& images, const PerImage& dx, const PerImage& dy, const PerImage& dz) {
        std::vector<Shift> shifts(images.size());
        for (std::int64_t i = 0; i < images.size(); ++i) shifts[i] = {dx[i], dy[i], dz[i]};
        return shift(context, images, shifts);
      },
      R"(Moves the content by a Fourier phase ramp, which does not blur. What leaves one edge enters at the other.

Each of dx, dy and dz is in pixels: one number for all images, or one for each.
)",
      Argument<PerImage>{"dx", 0.0}, Argument<PerImage>{"dy", 0.0}, Argument<PerImage>{"dz", 0.0});

  operations.add(
      "apply_ctf", apply_ctf,
      R"(Applies each header's CTF, and notes that in the result's. What was done already is not done twice.

Args:
    operation: "flip" multiplies by the CTF's sign, and "multiply" by the CTF itself.
)",
      Choice<CtfOperation>{"operation", {"flip", "multiply"}});

  operations.add(
      "clip",
      [](Context& context, const Stack& images, Shape shape, std::optional<Offset> corner) {
        return corner ? clip(context, images, shape, *corner) : clip(context, images, shape);
      },
      R"(Crops, or pads with zeros.

Args:
    shape: Of one result, such as (ny, nx).
    corner: The pixel, such as (y, x), that becomes the first. Default: the centre stays the centre.
)",
      Argument<Shape>{"shape"}, Argument<std::optional<Offset>>{"corner", none});

  // transform() finds each image's pose in a table, and then calls this. An alpha of NaN is no pose.
  operations.add(
      "_transform",
      [](Context& context, const Stack& images, const PerImage& alpha, const PerImage& tx, const PerImage& ty,
         const PerImage& mirror) {
        std::vector<std::optional<Pose>> poses(images.size());
        for (std::int64_t i = 0; i < images.size(); ++i) {
          if (!std::isnan(alpha[i])) poses[i] = Pose{alpha[i], tx[i], ty[i], mirror[i] != 0};
        }
        return transform(context, images, poses);
      },
      "", Argument<PerImage>{"alpha"}, Argument<PerImage>{"tx"}, Argument<PerImage>{"ty"},
      Argument<PerImage>{"mirror"});
}

void add_spectra_and_profiles(Operations& operations) {
  operations.add("fft", fft, "The half spectrum of each real image, not scaled, as numpy.fft.rfftn().");
  operations.add("ifft", ifft, "Undoes fft().");

  operations.add("radial_profile", radial_profile, R"(A 1D image of the mean in each ring or shell.

Of a real image, that is of its pixels about the centre pixel, out to half the shortest side. Of a Fourier
image, it is of the power, and ring r is at r / n cycles a pixel, where n is the longest side.
)");

  operations.add("frc", frc,
                 R"(The Fourier ring, or shell, correlation as a 1D image, from which resolution() reads.

"ring_width" in its header is the step between rings in 1 / angstroms, or in 1 / pixels if their size is unknown.

Args:
    others: One for all images, or one for each.
)",
                 Argument<Stack>{"others"});

  operations.add("column_sum", column_sum, "The sum over y of 1D or 2D images: one row each.",
                 Keywords<ColumnSumOptions>{{"texture", &ColumnSumOptions::texture}});
}

void add_correlations(Operations& operations) {
  operations.add(
      "ccf",
      [](Context& context, const Stack& images, const std::optional<Stack>& references,
         const CcfOptions& options) {
        return references ? ccf(context, images, *references, options) : ccf(context, images, options);
      },
      R"(The cross-correlation c(s) = sum of image(p + s) * reference(p), circular by default.

Args:
    references: One for all images, or one for each. None gives the autocorrelation.
    centred: Puts the zero shift on the centre pixel.
    normalise: Removes each operand's mean and scale, so that values lie from -1 to 1.
    phase: Phase correlation, which is normalised too.
    linear: Nothing wraps around. An axis of n pixels gives 2n - 1 shifts.
    texture: Reads the operands through their cached textures.
)",
      Argument<std::optional<Stack>>{"references", none},
      Keywords<CcfOptions>{{"centred", &CcfOptions::centred},
                           {"normalise", &CcfOptions::normalise},
                           {"phase", &CcfOptions::phase},
                           {"linear", &CcfOptions::linear},
                           {"texture", &CcfOptions::texture}});

  operations.add("ccfx", ccfx,
                 R"(The correlation along x of each row, with one reference for all images or one for each.

Args:
    y0: The first row.
    y1: One past the last row. Default: ny.
    sum: Sums the rows into one.
    normalise: First removes the mean and scale of each whole operand.
)",
                 Argument<Stack>{"references"},
                 Keywords<CcfxOptions>{{"y0", &CcfxOptions::y0},
                                       {"y1", &CcfxOptions::y1},
                                       {"sum", &CcfxOptions::sum},
                                       {"normalise", &CcfxOptions::normalise}});

  operations.add("unwrap", unwrap,
                 R"(2D images in polar coordinates: a row for each radius, and a column for each angle.

Args:
    r0: The first radius.
    r1: One past the last. Default: ny/2 - 2, rounded down to even.
    angles: How many. Default: a good FFT size near ny.
    full_turn: 360 degrees, not 180.
    weighted: Multiplies each row by its radius.
    texture: Reads the images through their cached textures.
)",
                 Keywords<UnwrapOptions>{{"r0", &UnwrapOptions::r0},
                                         {"r1", &UnwrapOptions::r1},
                                         {"angles", &UnwrapOptions::angles},
                                         {"full_turn", &UnwrapOptions::full_turn},
                                         {"weighted", &UnwrapOptions::weighted},
                                         {"texture", &UnwrapOptions::texture}});

  operations.add("footprint", footprint,
                 R"(The rotational footprint, which ignores shifts and moves along x when the particle turns.

Args:
    circular: No zero margin, as EMAN2's make_rotational_footprint.
    unwrap: False gives the autocorrelation map, as a 3D image always does.
    texture: Reads the images through their cached textures.
)",
                 Keywords<FootprintOptions>{{"circular", &FootprintOptions::circular},
                                            {"unwrap", &FootprintOptions::unwrap},
                                            {"texture", &FootprintOptions::texture}});
}

}  // namespace

void bind_operations(nb::module_& module) {
  Operations operations(module);
  add_everyday_operations(operations);
  add_spectra_and_profiles(operations);
  add_correlations(operations);
}

}  // namespace imgcache::python
