"""Each function and keyword reaches the right processor. The C++ tests check the numbers in depth."""

import warnings

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Image, Stack


def assert_close(found, expected):
    assert np.shape(np.asarray(found)) == np.shape(expected)
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def correlation(images, references):
    return np.fft.irfft2(np.fft.rfft2(images) * np.fft.rfft2(references).conj())


def assert_is_csv(table, path):
    found, expected = pandas.DataFrame(table), pandas.read_csv(path)
    expected = expected.drop(columns=["file", "index", "tiff_rows", "checksum"], errors="ignore")
    assert list(found.columns) == list(expected.columns)
    for name in found.columns:
        if name in ("status", "unit"):
            assert list(found[name]) == list(expected[name])
        else:
            tolerance = {"score": 1e-6, "resolution": 6e-3}.get(name, 6e-4)  # of the printed digits
            assert_allclose(found[name].astype(float), expected[name], atol=tolerance, err_msg=name)


def flags_for(options):
    for name, value in options.items():
        flag = name.replace("_", "-")
        yield from (
            [f"--{flag}"] if value is True else [f"--no-{flag}"] if value is False else [f"--{flag}", value]
        )


@pytest.mark.parametrize("nx", [32, 31])
def test_spectra_are_numpys(cache, pixels, nx):
    pixels = pixels[..., :nx]
    spectra = imgcache.fft(pixels)
    assert (spectra.domain, spectra.shape) == ("fourier", pixels.shape)
    assert_close(spectra, np.fft.rfft2(pixels))
    assert_close(imgcache.ifft(spectra), pixels)
    assert_close(imgcache.ifft(Image(np.fft.rfft2(pixels[0]), nx=nx)), pixels[0])


def test_every_kind_of_input_gives_the_same_maps(small_cache, pixels, tmp_path):
    imgcache.write_stack(pixels, "stack.mrcs")
    stack = Stack(pixels)
    for images in (
        "stack.mrcs",
        tmp_path / "stack.mrcs",
        stack,
        Stack.view(pixels),
        pixels,
        pixels.astype(">f8"),
    ):
        assert_close(imgcache.ccf(images, stack[3]), correlation(pixels, pixels[3]))
        assert_close(imgcache.ccf(images, pixels[::-1]), correlation(pixels, pixels[::-1]))
    assert isinstance(imgcache.ccf(pixels[0]), Image)
    assert len(imgcache.ccf(stack[:0])) == 0
    with pytest.raises(ValueError, match="one for each, not 4"):
        imgcache.ccf(stack[:8], stack[:4])


def test_results_of_several_chunks_keep_their_headers(small_cache, pixels):
    stack = Stack(pixels)
    for position in range(10):
        stack.set_header(position, {"apix_x": position + 1.0})
    assert [image.pixel_size for image in imgcache.column_sum(stack[1:])] == list(range(2, 11))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ccf", {"centred": True, "normalise": True}),
        ("ccf", {"phase": True, "texture": True}),
        ("ccf", {"linear": True}),
        ("footprint", {}),
        ("footprint", {"circular": True, "unwrap": False}),
    ],
    ids=str,
)
def test_maps_are_the_commands(command, pixels, name, options):
    imgcache.write_stack(pixels, "in.mrcs")
    inputs = ["in.mrcs"] * (2 if name == "ccf" else 1)
    command(name, *inputs, "-o", "out.mrcs", "--device", "cpu", *flags_for(options))
    assert_close(getattr(imgcache, name)(*inputs, **options), np.array(imgcache.open_stack("out.mrcs")))


def test_rows_rings_and_sums(cache, pixels):
    rows = np.fft.irfft(np.fft.rfft(pixels) * np.fft.rfft(pixels[0]).conj())
    assert_close(imgcache.ccfx(pixels, pixels[0], y0=2, y1=5, sum=False), rows[:, 2:5])
    assert_close(imgcache.ccfx(pixels, pixels[0]), rows.sum(1))
    assert_close(imgcache.column_sum(pixels), pixels.sum(1))
    sides = np.concatenate([pixels[:, 0], pixels[:, -1], pixels[..., 0], pixels[..., -1]], axis=1)
    assert_close(imgcache.edge_mean(pixels), sides.mean(1))
    assert imgcache.edge_mean(pixels[1]) == pytest.approx(sides[1].mean(), abs=1e-6)

    rings = np.array(imgcache.unwrap(pixels[0], r0=2, r1=8, angles=4, full_turn=True, weighted=False))
    assert_close(rings[:, ::2], np.stack([pixels[0, 12, 18:24], pixels[0, 12, 14:8:-1]], axis=1))


def test_ccfx_normalises_as_the_command_does(command, pixels):
    imgcache.write_stack(pixels + 100, "a.mrcs")
    command("ccfx", "a.mrcs", "a.mrcs", "-o", "rows.h5", "--normalise", "--device", "cpu")
    assert_close(imgcache.ccfx("a.mrcs", "a.mrcs", normalise=True), np.array(imgcache.open_stack("rows.h5")))


def test_clips_count_in_numpys_order(cache, pixels):
    assert_array_equal(imgcache.clip(pixels, (4, 6), corner=(1, 2)), pixels[:, 1:5, 2:8])
    assert_array_equal(imgcache.clip(pixels[0], (4, 6)), pixels[0, 10:14, 13:19])
    expected = pixels.copy()
    expected[:, 1:3, 5:8] = 1
    for target, result in (Stack(pixels), expected), (Image(pixels[0]), expected[0]):
        imgcache.insert_clip(target, np.ones((2, 3)), (1, 5))
        assert_array_equal(target, result)


def test_arithmetic(cache, pixels):
    image = Image(pixels[0])
    imgcache.add(image, pixels[1])
    imgcache.subtract(image, np.float32(2))
    imgcache.multiply(image, Image(pixels[2]))
    imgcache.scale(image, 3)
    imgcache.subtract(image, pixels[3])
    imgcache.add(image, 1)
    expected = (pixels[0] + pixels[1] - 2) * pixels[2] * 3 - pixels[3] + 1
    assert_close(image, expected)
    assert_close(
        imgcache.statistics(image), [expected.min(), expected.max(), expected.mean(), expected.std()]
    )


def test_transform_takes_any_table(small_cache, pixels):
    padded = np.pad(pixels[:, 5:-5, 10:-10], [(0, 0), (5, 5), (10, 10)])
    expected = np.stack([np.roll(image, (2, shift), (0, 1)) for shift, image in enumerate(padded)])
    frame = pandas.DataFrame({"alpha": 0, "tx": range(10), "ty": 2})
    for poses in frame, frame.to_records(), {"alpha": 0, "tx": range(10), "ty": 2}:
        assert_close(imgcache.transform(padded, poses), expected)
    mirrored = imgcache.transform(padded[0], {"alpha": 0, "tx": 0, "ty": 0, "mirror": True})
    assert_close(mirrored, np.roll(padded[0, :, ::-1], 1, 1))
    with pytest.raises(ValueError, match="a pose each, not 9"):
        imgcache.transform(padded, frame[1:])
    with pytest.raises(ValueError, match="no column 'ty'"):
        imgcache.transform(padded, {"alpha": 0, "tx": 0})


def test_peaks(cache, command, pixels):
    moved = np.roll(pixels[[4, 2, 0]], (1, -3), (1, 2))
    peaks = imgcache.find_peak(
        imgcache.ccf(moved, pixels[[4, 2, 0]], centred=True), centred=True, max_shift=4
    )
    assert_allclose([peaks["dx"], peaks["dy"]], [[-3] * 3, [1] * 3], atol=0.1)

    moved[2] = 0
    imgcache.write_stack(moved, "moved.mrcs")
    imgcache.write_stack(pixels, "references.mrcs")
    command(
        "ccf", "moved.mrcs", "references.mrcs", "--peaks", "p.csv", "--max-shift", 4, "--device", cache.device
    )
    assert_is_csv(imgcache.ccf_peaks(moved, pixels, max_shift=4), "p.csv")
    scores, matches = imgcache.ccf_matrix(moved, Stack(pixels)[2:], max_shift=4)
    assert list(matches["reference"]) == [4, 2, -1]
    assert scores.shape == (3, 8)
    assert_allclose(scores[:, 2][::2], [1, np.nan], atol=1e-4)


def test_align_needs_no_set_up_and_is_the_commands(command, simulated):
    imgcache.set_default_cache(None)
    inputs = str(simulated / "particles.star"), str(simulated / "references.mrcs")
    command("align", *inputs, "-o", "poses.csv", "--averages", "averages.mrcs")
    poses = imgcache.align(*inputs)
    assert_is_csv(poses, "poses.csv")
    assert not np.allclose(imgcache.align(*inputs, ctf="none")["score"], poses["score"], atol=1e-3)
    averages = imgcache.average(inputs[0], poses, 4)
    assert_close(averages, np.array(imgcache.open_stack("averages.mrcs")))
    assert [image.header["ptcl_repr"] for image in averages] == list(
        np.bincount(poses["reference"], minlength=4)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "footprint", "max_shift": 3, "invert": True},
        {"exact": True, "mirror": False, "top": 2, "diameter": 28, "phase_flipped": True},
        {"lowpass": 30, "highpass": 150, "bin": 2, "pixel_size": 6, "ctf": "flip"},
    ],
    ids=["footprint", "exact", "filtered"],
)
@pytest.mark.filterwarnings("ignore:.*rescaled")
def test_aligns_keywords_are_the_commands_flags(command, simulated, options):
    inputs = simulated / "particles.star", simulated / "references.mrcs"
    command("align", *inputs, "-o", "poses.csv", "--device", "cpu", *flags_for(options))
    assert_is_csv(imgcache.align(*inputs, **options), "poses.csv")


def test_bad_particles_and_references(cache, simulated):
    references = np.array(imgcache.open_stack(simulated / "references.mrcs"))
    particles = references[[2, 0, 0, 3]]
    particles[1], particles[2, 16, 16], references[0] = 7, np.nan, 0
    with pytest.warns(UserWarning, match="1 of 4 references is blank") as warnings:
        poses = imgcache.align(particles, references)
    assert warnings[0].filename == __file__
    assert list(poses["status"]) == ["ok", "blank", "not_finite", "ok"]
    assert list(poses["reference"]) == [2, -1, -1, 3]
    assert list(np.isnan(poses["alpha"])) == [False, True, True, False]
    moved = np.asarray(imgcache.transform(particles, poses))
    assert np.array_equal(moved[1:3, :15], particles[1:3, :15])
    assert [image.header["ptcl_repr"] for image in imgcache.average(particles, poses)] == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="there are: exhaustive, footprint"):
        imgcache.align(particles, references, method="best")  # type: ignore[arg-type]


@pytest.mark.parametrize(
    "options", [{}, {"iterations": 3, "seed": 7, "detail": 40, "mirror": True, "max_shift": 2}], ids=str
)
def test_classify_is_the_commands(command, simulated, options):
    command(
        "classify", simulated / "particles.star", "-k", 3, "-o", "out", "--device", "cpu", *flags_for(options)
    )
    averages, classes, poses = imgcache.classify(simulated / "particles.star", 3, **options)
    assert_is_csv(poses, "out/poses.csv")
    assert_is_csv(classes, "out/classes.csv")
    assert_close(averages, np.array(imgcache.open_stack("out/classes.mrcs")))


def test_classify_selects_the_molecules_and_rejects_without_a_warning(command):
    command("simulate", ".", "--count", 150, "--box", 32, "--views", 2, "--snr", 2, "--max-shift", 2)
    junk = np.random.default_rng(1).standard_normal((60, 32, 32), np.float32)
    particles = imgcache.Stack(np.concatenate([imgcache.open_stack("particles.mrcs"), junk]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = imgcache.classify(particles, 4, iterations=10, mirror=True, rounds=2, diameter=28)
    assert (len(found), found.diameter) == (3, 28)
    assert (found.selected < 150).sum() > 135
    assert (found.selected >= 150).sum() < 15
    assert len(particles[found.selected]) == found.classes["size"][found.classes["good"]].sum()
    rejected = found.poses["status"] == "rejected"
    assert rejected.sum() > 30
    assert np.array_equal(np.isnan(found.poses["probability"]), rejected)
    assert imgcache.average(particles, found.poses)[0].header["ptcl_repr"] == found.classes["size"][0]
