"""ccf, ccfx and footprint against their definitions."""

import numpy as np
import oracles
import pytest
from support import (
    assert_close,
    fail,
    lines_without_files,
    noise,
    read_images,
    read_table,
    run,
    write_eman,
    write_mrc,
)

A, B = noise(5, 31, 38), noise(5, 31, 38, seed=1)
VOLUME = noise(12, 15, 16)


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    for name, images in {"a.mrcs": A, "b.mrcs": B, "one.mrcs": B[:1], "v.mrc": VOLUME}.items():
        write_mrc(name, images)


def output(line, device):
    run(f"{line} -o out.hdf", device=device)
    return read_images("out.hdf")


def test_ccf_pairs_the_selected_images_with_their_references(device):
    maps = output("ccf a.mrcs b.mrcs --images 2:5 --centred --texture", device)
    assert_close(maps, np.fft.fftshift(oracles.ccf(A[2:], B[2:]), axes=(1, 2)))


def test_ccf_with_one_reference(host_device):
    assert_close(output("ccf a.mrcs one.mrcs --images 1:", host_device), oracles.ccf(A[1:], B[:1]))


def test_autocorrelation(host_device):
    assert_close(output("ccf a.mrcs", host_device), oracles.ccf(A, A))


def test_ccf_clips_a_reference_of_another_size(host_device):
    other = noise(1, 40, 21)
    write_mrc("other.mrcs", other)
    assert_close(
        output("ccf a.mrcs other.mrcs", host_device), oracles.ccf(A, oracles.clip(other[0], (31, 38)))
    )


def test_maps_and_peaks_of_volumes(device):
    moved = np.roll(VOLUME, (3, -2, 1), axis=(0, 1, 2))
    write_mrc("moved.mrc", moved)
    maps = output("ccf moved.mrc v.mrc --volume --peaks p.csv", device)
    assert_close(maps, oracles.ccf(moved, VOLUME, axes=(0, 1, 2)))
    peaks = read_table("p.csv")
    assert list(peaks)[:-4] == ["image", "reference", "dx", "dy", "score", "status", "dz"]
    assert [peaks[name][0] for name in ("dx", "dy", "dz", "score")] == pytest.approx([1, -2, 3, 1], abs=1e-3)


def test_peaks_go_by_the_files_numbers_and_pass_over_bad_images(device):
    images = np.array([A[0], np.roll(B[2], (-4, 7), (0, 1)), A[0] * 0 + 3, 5 * B[1] + 100, A[1]])
    images[4, 3, 3] = np.inf
    write_eman("images.hdf", images, [0, 2, 3, 6, 9])
    write_eman("references.hdf", [B[0] * 0, B[1], B[2]], [1, 4, 8])
    result = run("ccf images.hdf references.hdf --peaks p.csv --images 1:", device=device)
    assert "no result for 2 of 4 images: 1 blank, 1 not finite" in result.stderr
    lines = lines_without_files("p.csv")
    assert lines[0] == "image,reference,dx,dy,score,status"
    assert (lines[2], lines[4]) == ("3,-1,,,,blank", "9,-1,,,,not_finite")
    assert lines[1].startswith("2,8,7.000,-4.000,")
    assert lines[3].startswith("6,4,0.000,0.000,")
    assert read_table("p.csv")["score"][[0, 2]] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("flags", "dx"), [("", 9), ("--max-shift 4", 2), ("--max-shift 4 --texture", 2)])
def test_max_shift_hides_a_higher_peak(flags, dx, host_device):
    image = 2 * np.roll(B[0], 9, axis=1) + np.roll(B[0], 2, axis=1)
    write_mrc("two.mrcs", image[None])
    assert "no result" not in run(f"ccf two.mrcs one.mrcs --peaks p.csv {flags}", device=host_device).stderr
    peaks = read_table("p.csv")
    assert peaks["dx"] == pytest.approx([dx], abs=0.1)
    assert peaks["score"] == pytest.approx(
        [np.corrcoef(image.flat, np.roll(B[0], dx, 1).flat)[0, 1]], abs=1e-4
    )


@pytest.mark.parametrize(
    "flags", ["--normalise", "--phase", "--linear", "--normalise --linear", "--phase --linear"]
)
def test_options_apply_to_maps_peaks_and_matrix(flags, device):
    maps = output(f"ccf a.mrcs b.mrcs {flags} --centred --peaks p.csv --matrix m.csv --max-shift 5", device)
    expected = [oracles.ccf_with(a, b, flags) for a, b in zip(A, B, strict=True)]
    assert_close(maps, np.fft.fftshift(expected, axes=(1, 2)))
    window = np.ix_(range(-5, 6), range(-5, 6))
    scores = np.array([[oracles.ccf_with(a, b, f"{flags} --normalise")[window].max() for b in B] for a in A])
    matrix = read_table("m.csv")
    assert np.transpose([matrix[str(column)] for column in range(5)]) == pytest.approx(scores, abs=1e-5)
    assert list(read_table("p.csv")["reference"]) == list(scores.argmax(axis=1))


def test_options_apply_to_autocorrelations_of_volumes(host_device):
    flags = "--normalise --linear"
    assert_close(output(f"ccf v.mrc --volume {flags}", host_device), oracles.ccf_with(VOLUME, VOLUME, flags))


def test_linear_peaks_reach_beyond_half_the_box(host_device):
    scene = noise(1, 60, 90)
    write_mrc("left.mrcs", scene[:, 3:43, :48])
    write_mrc("right.mrcs", scene[:, :40, 29:77])
    run("ccf right.mrcs left.mrcs --linear --peaks p.csv", device=host_device)
    peaks = read_table("p.csv")
    assert [*peaks["dx"], *peaks["dy"]] == pytest.approx([-29, 3], abs=0.1)


@pytest.mark.parametrize("name", ["m.csv", "m.h5", "m.hdf", "m.mrcs"])
def test_matrix_marks_bad_images_and_references(name):
    images = np.array([A[0], B[1], A[0] * 0, A[1]])
    images[3, 3, 3] = np.nan
    write_eman("images.hdf", images, [0, 2, 3, 6])
    write_eman("references.hdf", [B[0] * 0, B[1], -B[1]], [1, 4, 8])
    result = run(f"ccf images.hdf references.hdf --matrix {name} --images 1: --max-shift 0")
    assert "no result for 2 of 3 images: 1 blank, 1 not finite" in result.stderr
    if name == "m.csv":
        lines = ["image,1,4,8,status", "2,,1.000000,-1.000000,ok", "3,,,,blank", "6,,,,not_finite"]
        assert lines_without_files(name) == lines
    else:
        expected = np.full((3, 3), np.nan)
        expected[0, 1:] = 1, -1
        assert np.squeeze(read_images(name)) == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_matrix_is_streamed_through_a_small_budget():
    images, references = noise(2500, 8, 8), noise(3, 8, 8, seed=1)
    write_mrc("many.mrcs", images)
    write_mrc("few.mrcs", references)
    expected = np.corrcoef(references.reshape(3, -1), images.reshape(2500, -1))[3:, :3]
    run("ccf many.mrcs few.mrcs --matrix m.h5 --max-shift 0 --gpu-memory 256K", device="simulated")
    assert_close(read_images("m.h5"), expected)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("ccf a.mrcs --matrix m.csv", "REFERENCES"),
        ("ccf a.mrcs b.mrcs --matrix m.csv --centred", "--centred"),
        ("ccf a.mrcs b.mrcs --matrix m.csv --peaks m.csv", "two outputs"),
        ("ccf a.mrcs b.mrcs --phase", "--matrix"),
    ],
)
def test_ccf_flags_that_do_not_fit(line, word):
    fail(line, word, status=2)


def test_ccfx_of_some_rows(device):
    rows = output("ccfx a.mrcs b.mrcs --images 1:4 --rows 3:10 --no-sum", device)
    assert_close(rows, oracles.ccf(A[1:4], B[1:4], axes=[-1])[:, 3:10])


@pytest.mark.parametrize(
    ("flags", "rows"), [("", np.s_[:]), ("--rows 20:", np.s_[20:]), ("--rows :1", np.s_[:1])]
)
def test_ccfx_sums_the_rows(flags, rows, host_device):
    expected = oracles.ccf(A, B[:1], axes=[-1])[:, rows].sum(axis=1)
    assert_close(output(f"ccfx a.mrcs one.mrcs {flags}", host_device), expected)


def test_footprint(device):
    expected = [oracles.unwrap(oracles.footprint_map(image), angles=48) for image in A]
    assert_close(output("footprint a.mrcs", device), expected)


@pytest.mark.parametrize("flags", ["", "--texture"])
def test_circular_footprint(flags, host_device):
    expected = [oracles.unwrap(oracles.footprint_map(image, circular=True), angles=32) for image in A]
    assert_close(output(f"footprint a.mrcs --circular {flags}", host_device), expected)


def test_footprint_maps(host_device):
    assert_close(output("footprint a.mrcs --no-unwrap", host_device), [oracles.footprint_map(a) for a in A])
    assert_close(output("footprint v.mrc --volume", host_device), oracles.footprint_map(VOLUME))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ccf a.mrcs two.mrcs -o m.h5", ["a.mrcs has 5", "two.mrcs has 2"]),
        ("ccf a.mrcs two.mrcs -o m.h5 --images :2", ["a.mrcs has 5", "two.mrcs has 2"]),
        ("ccfx a.mrcs two.mrcs -o m.h5", ["a.mrcs has 5", "two.mrcs has 2"]),
        ("ccf a.mrcs v.hdf -o m.h5", ["a.mrcs", "38x31", "v.hdf", "16x15x12"]),
        ("ccfx a.mrcs tiny.mrcs -o m.h5", ["a.mrcs", "38x31", "tiny.mrcs", "6x6"]),
        ("ccfx v.hdf v.hdf -o m.h5", ["v.hdf", "volumes"]),
        ("align v.hdf v.hdf -o p.csv", ["v.hdf", "volumes"]),
        ("ccfx a.mrcs b.mrcs -o m.h5 --rows 0:32", ["a.mrcs", "--rows 0:32"]),
        ("ccfx a.mrcs b.mrcs -o m.h5 --rows 31:", ["a.mrcs", "--rows 31:"]),
        ("footprint tiny.mrcs -o m.h5", ["tiny.mrcs"]),
        ("ccf a.mrcs blank.mrcs --peaks p.csv", ["blank.mrcs"]),
        ("ccf a.mrcs blank.mrcs --matrix m.csv", ["blank.mrcs"]),
        ("ccf a.mrcs b.mrcs --matrix m.jpeg", ["m.jpeg"]),
        ("align a.mrcs blank.mrcs -o p.csv", ["blank.mrcs"]),
    ],
)
def test_files_that_do_not_fit(line, words):
    for name, images in {"two.mrcs": B[:2], "tiny.mrcs": noise(1, 6, 6), "blank.mrcs": B * 0}.items():
        write_mrc(name, images)
    write_eman("v.hdf", [VOLUME])
    fail(line, *words)


@pytest.mark.parametrize("name", ["ccf", "ccfx"])
def test_a_cameras_offset_is_refused_unless_normalised(name):
    counts = np.round(32768 + 10 * B[:1])
    write_mrc("counts.mrcs", counts)
    write_mrc("moved.mrcs", np.roll(counts, 7, 2))
    fail(f"{name} moved.mrcs counts.mrcs -o out.mrcs", "moved.mrcs", "--normalise")
    assert output(f"{name} moved.mrcs counts.mrcs --normalise", "cpu").argmax() == 7
