"""Drift, motion, gain references and CTFs."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import imgcache

SHIFTS = np.array([[0, 0], [1.5, -2], [3.25, 1], [-4, 2.5], [-2, -3.75], [0.5, 5]])  # dx and dy


def series(size=96, shifts=SHIFTS, grain=1.5):
    """Windows on a smooth scene of sigma 1."""
    ky, kx = np.meshgrid(*[np.fft.fftfreq(2 * size, 1.0)] * 2, indexing="ij")
    scene = np.fft.fft2(np.random.default_rng(1).normal(size=kx.shape))
    scene *= np.exp(-2 * (np.pi * grain) ** 2 * (kx**2 + ky**2))
    frames = np.array(
        [np.fft.ifft2(scene * np.exp(-2j * np.pi * (kx * dx + ky * dy))).real for dx, dy in shifts]
    )
    return (frames[:, :size, :size] / frames.std()).astype("f4")


def shifts_of(drift):
    return np.column_stack([drift["dx"], drift["dy"]])


def inner(frames):
    return np.array(frames)[..., 12:-12, 12:-12]


def test_a_series_is_registered(cache):
    frames = series()
    still, drift = imgcache.register(frames)
    assert drift.dtype.names == ("image", "dx", "dy", "score", "status")
    np.testing.assert_allclose(shifts_of(drift), SHIFTS, atol=0.05)
    assert abs(inner(still) - inner(frames[0])).max() < 0.15
    assert imgcache.register(frames, crop=True).frames.shape[-1] in range(84, 90)


def test_drift_is_counted_from_a_frame_or_an_image():
    frames = series()
    for reference in -1, np.int64(5), frames[5]:
        drift = imgcache.find_drift(frames, reference=reference)
        np.testing.assert_allclose(shifts_of(drift), SHIFTS - SHIFTS[5], atol=0.05)
    with pytest.raises(imgcache.InvalidArgument, match="one image, not 6"):
        imgcache.find_drift(frames, reference=frames)
    with pytest.raises(imgcache.InvalidArgument, match="one channel"):
        imgcache.find_drift(imgcache.Stack(frames).with_axes({"t": 3, "c": 2}))


def test_drift_goes_back_in_from_any_table():
    frames = imgcache.Stack(series(128))
    still, drift = imgcache.register(frames, patches=2)
    imgcache.write_table(drift[::-1], "drift.csv")
    for table in drift[::-1], imgcache.read_table("drift.csv"):
        np.testing.assert_allclose(imgcache.undo_drift(frames, table), still, atol=1e-3)
    np.testing.assert_allclose(imgcache.undo_drift(frames[2:4], drift), still[2:4], atol=1e-5)
    np.testing.assert_allclose(
        imgcache.undo_drift(np.array(frames[2:4]), drift[2:4], by_position=True), still[2:4], atol=1e-5
    )
    with pytest.raises(imgcache.InvalidArgument, match="no row for image 0"):
        imgcache.undo_drift(frames, drift[1:])


def test_an_array_of_integers_stays_within_its_type():
    step = np.repeat(np.array([[0, 255]], "u1"), 20, 1).repeat(8, 0)
    moved = np.asarray(imgcache.undo_drift(step[None], {"dx": [0.5], "dy": [0]}))
    assert (moved.min(), moved.max()) == (0, 255)


def test_local_columns_are_the_nodes_of_a_grid():
    ramp = np.tile(np.arange(64, dtype="f4"), (1, 64, 1))
    nodes = {f"{axis}_{row}_{column}": 0 for axis in ("dx", "dy") for row, column in np.ndindex(2, 2)}
    moved = np.array(imgcache.undo_drift(ramp, {"dx": 1, "dy": 0} | nodes | {"dx_1_0": 4, "dx_1_1": 4}))
    np.testing.assert_allclose(moved[0, [8, 32, 56], 30], [31.5, 33, 34.5], atol=0.05)


def test_a_frame_without_a_result_is_told_of_and_moves_with_its_neighbours():
    frames = series()
    frames[2] = 0
    with pytest.warns(UserWarning, match="1 of 6 images: 1 blank"):
        drift = imgcache.find_drift(frames)
    assert drift["status"][2] == "blank"
    assert np.isnan(drift["score"][2])
    gap, filled = ({"dx": [0, 1, middle, 3, 4, 5], "dy": 0} for middle in (np.nan, 2))
    np.testing.assert_array_equal(imgcache.undo_drift(series(), gap), imgcache.undo_drift(series(), filled))


def test_drift_is_refused_for_the_other_order_of_a_tiffs_rows():
    imgcache.write_stack(series(), "series.tif")
    top = imgcache.open_stack("series.tif", tiff_rows="top")
    bottom = imgcache.open_stack("series.tif", tiff_rows="bottom")
    with pytest.raises(imgcache.InvalidArgument, match="tiff_rows"):
        imgcache.undo_drift(bottom, imgcache.find_drift(top))


def test_a_movie_is_corrected_with_the_gain_that_is_recognised(cache):
    random = np.random.default_rng(2)
    scene, gain = series(192), random.normal(1, 0.05, (192, 192))
    counts = random.poisson(np.maximum(20 + 3 * scene, 0) / gain).astype("f4")
    counts[:, 40, 70] = 250
    imgcache.write_stack(1 / np.flipud(gain), "gain.mrc")

    found = imgcache.recognise_gain(counts, "gain.mrc")
    assert found == (imgcache.GainUse(flip=1, divides=True), False)
    oriented = imgcache.orient_gain("gain.mrc", found)
    np.testing.assert_allclose(oriented, gain, rtol=1e-5)

    movie = imgcache.correct_motion(
        counts, dose=1, pixel_size=2, gain=oriented, unweighted=True, power_spectrum=True
    )
    np.testing.assert_allclose(shifts_of(movie.drift), SHIFTS, atol=0.2)
    assert [40, 70] in movie.hot_pixels.tolist()
    for total in movie.sum, movie.unweighted:
        assert np.corrcoef(inner(total).ravel(), inner(scene[0]).ravel())[0, 1] > 0.8
    assert movie.sum.pixel_size == 2
    assert movie.power_spectrum is not None
    assert movie.power_spectrum.shape == (512, 512)


def test_an_unrelated_gain_is_not_applied():
    random = np.random.default_rng(3)
    gain = random.normal(1, 0.05, (64, 64))
    found = imgcache.recognise_gain(random.poisson(20, (3, 64, 64)), gain)
    assert found.use is None
    with pytest.raises(imgcache.InvalidArgument, match="did not tell"):
        imgcache.orient_gain(gain, found)


@pytest.mark.skipif(not shutil.which("relion_run_motioncorr"), reason="RELION is not installed")
def test_gains_and_spectra_are_relions():
    random = np.random.default_rng(4)
    frames, gain = random.poisson(9, (4, 192, 256)).astype("f4"), random.uniform(0.9, 1.1, (256, 192))
    imgcache.write_stack(frames, "movie.mrcs")
    imgcache.write_stack(gain, "gain.mrc")
    flags = "--i movie.mrcs --o out/ --use_own --angpix 0.9 --voltage 300 --gainref gain.mrc --gain_rot 1"
    flags += " --gain_flip 2 --dose_weighting --dose_per_frame 1 --grouping_for_ps 4 --ps_size 124"
    subprocess.run(["relion_run_motioncorr", *flags.split()], check=True, capture_output=True)

    oriented = imgcache.orient_gain(gain, imgcache.GainUse(1, 2))
    np.testing.assert_array_equal(oriented, imgcache.open_stack("out/gain.mrc")[0])
    theirs = imgcache.open_stack("out/movie_PS.mrc")[0]
    ours = imgcache.power_spectrum(frames.sum(0) * np.array(oriented), pixel_size=0.9, size=124)
    assert ours.pixel_size == pytest.approx(theirs.pixel_size)
    upper = [
        np.array(spectrum)[:55].ravel() for spectrum in (ours, theirs)
    ]  # theirs has the mean at its centre
    assert upper[0].mean() == pytest.approx(upper[1].mean(), rel=0.02)
    assert np.corrcoef(upper[0], upper[1])[0, 1] > 0.9


def test_a_ctf_is_found_in_an_image_a_file_a_stack_and_a_spectrum(cache):
    noise = np.random.default_rng(5).standard_normal((256, 256), np.float32)
    specimen = imgcache.Image(noise, pixel_size=3)
    specimen.ctf = imgcache.Ctf(16000, 15000, 40, voltage=200, correction="corrected")
    micrograph = np.array(imgcache.apply_ctf(specimen, "multiply"))
    imgcache.write_stack(imgcache.Image(micrograph, pixel_size=3), "micrograph.mrc")

    def estimate(images, **more):
        return imgcache.estimate_ctf(images, voltage=200, min_defocus=10000, max_defocus=20000, **more)

    with pytest.warns(UserWarning, match="no CTF, in 2 of 3 images"):
        first, plain, blank = estimate(np.array([micrograph, noise, 0 * noise]), pixel_size=3)
    assert (plain.ctf, plain.status, blank.status) == (None, "ok", "blank")
    stored = estimate(imgcache.power_spectrum("micrograph.mrc", size=256), spectrum=True, picture=True)
    assert stored.picture.shape == (256, 256)
    for found in first, stored, estimate("micrograph.mrc"):
        assert (found.ctf.defocus_u, found.ctf.defocus_v) == pytest.approx((16000, 15000), abs=25)
        assert (found.ctf.defocus_angle, found.ctf.voltage) == pytest.approx((40, 200), abs=1)
        assert found.score > 0.4
        assert found.resolution < 7


def test_real_rings_are_fitted_and_a_real_image_without_any_is_not():
    real = Path(os.environ.get("IMGCACHE_SHARED", "absent")) / "data/real"
    if not real.exists():
        pytest.skip("IMGCACHE_SHARED names no outside data")
    spectrum = real / "motion/20170629_00021_frameImage_PS.mrc"
    found = imgcache.estimate_ctf(spectrum, voltage=200, spherical_aberration=1.4, spectrum=True)
    assert (found.ctf.defocus_u + found.ctf.defocus_v) / 2 == pytest.approx(10650, abs=200)
    with pytest.warns(UserWarning, match="no Thon rings"):
        assert imgcache.estimate_ctf(real / "micrograph_512.mrc", pixel_size=4).ctf is None
