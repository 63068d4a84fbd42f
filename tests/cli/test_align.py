"""align, on simulated particles."""

import re
import subprocess
from pathlib import Path

import numpy as np
import oracles
import pytest
from support import (
    ROOT,
    angle_between,
    assert_close,
    fail,
    lines_without_files,
    offsets,
    read_eman,
    read_mrc,
    read_table,
    right_poses,
    run,
    write_eman,
    write_mrc,
)

ALIGN = "align particles.mrcs references.mrcs -o poses.csv"


@pytest.fixture
def truth():
    run("simulate . --count 40 --views 4 --box 48 --snr 10 --max-shift 5")
    return read_table("truth.csv")


@pytest.mark.parametrize("flags", ["", "--method footprint"])
def test_finds_the_true_poses(truth, device, flags):
    run(f"{ALIGN} {flags}", device=device)
    header, *rows = lines_without_files("poses.csv")
    assert header == "image,reference,alpha,tx,ty,mirror,score,status"
    assert all(re.fullmatch(r"\d+,\d,\d+\.\d{3}(,-?\d+\.\d{3}){2},[01],0\.\d{6},ok", row) for row in rows)
    poses = read_table("poses.csv")
    assert np.array_equal(poses["image"], truth["image"])
    assert right_poses(truth, poses).all()


def test_no_mirror(truth, host_device):
    run(f"{ALIGN} --no-mirror", device=host_device)
    poses = read_table("poses.csv")
    assert not poses["mirror"].any()
    assert np.array_equal(right_poses(truth, poses), truth["mirror"] == 0)


def largest_offset(poses):
    return np.abs([offsets(poses).real, offsets(poses).imag]).max()


def test_max_shift(truth, host_device):
    run(f"{ALIGN} --max-shift 2", device=host_device)
    assert largest_offset(truth) > 4
    assert largest_offset(read_table("poses.csv")) <= 2.01


@pytest.mark.usefixtures("truth")
def test_angles_and_zeros_stay_canonical_after_rounding(host_device):
    run("align references.mrcs references.mrcs -o poses.csv", device=host_device)
    poses = read_table("poses.csv")
    assert angle_between(poses["alpha"], 0).max() < 0.1
    assert ((poses["alpha"] >= 0) & (poses["alpha"] < 360)).all()
    assert "-0.000," not in Path("poses.csv").read_text()


def test_aligned_particles_keep_their_places_and_headers(truth, device):
    particles = read_mrc("particles.mrcs")[:6]
    particles[2] = 7
    particles[4, 20, 20] = np.nan
    write_eman("p.hdf", particles, [0, 2, 3, 5, 8, 9])
    write_eman("r.hdf", [particles[2], *read_mrc("references.mrcs")], [0, 10, 11, 12, 13])
    result = run("align p.hdf r.hdf -o poses.csv --aligned aligned.hdf --images 1:", device=device)

    assert "no result for 2 of 5 images: 1 blank, 1 not finite" in result.stderr
    lines = lines_without_files("poses.csv")
    assert (lines[2], lines[4]) == ("3,-1,,,,,,blank", "8,-1,,,,,,not_finite")
    poses = read_table("poses.csv")
    aligned, headers = read_eman("aligned.hdf")
    assert [header["source_n"][0] for header in headers] == list(poses["image"]) == [2, 3, 5, 8, 9]
    for row in (1, 3):
        assert np.array_equal(aligned[row], particles[row + 1], equal_nan=True)
        assert "xform.align2d" not in headers[row]
    inside = oracles.disc(48, 0.3)
    for row in (0, 2, 4):
        assert poses["reference"][row] == truth["reference"][row + 1] + 10
        # The table rounds the pose to 0.001.
        assert_close(aligned[row][inside], oracles.transform(particles[row + 1], poses, row)[inside], 1e-3)
        angle, sign = np.radians(poses["alpha"][row]), 1 - 2 * poses["mirror"][row]
        first = sign * np.array([np.cos(angle), np.sin(angle), 0, poses["tx"][row]])
        matrix = [*first, -np.sin(angle), np.cos(angle), 0, poses["ty"][row], 0, 0, 1, 0]
        assert headers[row]["xform.align2d"].item() == pytest.approx(matrix, abs=1e-3)


def test_a_large_mean_changes_no_pose(truth):
    write_mrc("particles.mrcs", read_mrc("particles.mrcs") + 10000)
    run(ALIGN)
    assert right_poses(truth, read_table("poses.csv")).all()


@pytest.mark.parametrize("flags", ["--exact", "--bin 2", "--lowpass 25 --highpass 300A", "--diameter 40"])
def test_search_flags_change_the_scores_but_not_the_poses(truth, flags):
    run(f"{ALIGN} --images :8")
    plain = read_table("poses.csv")
    run(f"{ALIGN} --images :8 {flags}")
    poses = read_table("poses.csv")
    assert right_poses({name: column[:8] for name, column in truth.items()}, poses).all()
    assert flags == "--exact" or not np.allclose(poses["score"], plain["score"], atol=1e-4)


def test_invert(truth):
    write_mrc("particles.mrcs", -read_mrc("particles.mrcs"))
    run(f"{ALIGN} --invert")
    assert right_poses(truth, read_table("poses.csv")).all()


@pytest.mark.usefixtures("truth")
def test_lengths_in_angstroms():
    for name in ("particles.mrcs", "references.mrcs"):
        write_mrc(name, read_mrc(name)[:4])
    for flag in ("--diameter 80A", "--lowpass 10", "--highpass 100"):
        fail(f"{ALIGN} {flag}", "particles.mrcs", flag.split()[0], "--pixel-size")
    fail(f"{ALIGN} --diameter 80", "particles.mrcs", "48 pixels", "80A")
    fail(f"{ALIGN} --diameter 100A --pixel-size 2", "particles.mrcs", "96 angstroms")
    run(f"{ALIGN} --diameter 40")
    in_pixels = Path("poses.csv").read_text()
    run(f"{ALIGN} --diameter 80A --pixel-size 2")
    assert Path("poses.csv").read_text() == in_pixels


def test_references_of_another_box_and_pixel_size(truth):
    run("simulate finer --count 1 --views 4 --box 64")
    result = run("align particles.mrcs finer/references.mrcs -o poses.csv")
    assert "note: finer/references.mrcs: " in result.stderr
    assert right_poses(truth, read_table("poses.csv")).all()


@pytest.mark.usefixtures("truth")
def test_top_lists_the_best_references_first():
    particles = read_mrc("particles.mrcs")[:5]
    particles[4] = 0
    write_mrc("particles.mrcs", particles)
    run(f"{ALIGN} --aligned best.mrcs")
    best = read_table("poses.csv")
    result = run(f"{ALIGN} --top 3 --aligned top.mrcs")
    assert "no result for 1 of 5 images" in result.stderr
    top = read_table("poses.csv")
    assert list(top["image"]) == [*np.repeat(range(4), 3), 4]
    assert list(top["reference"][::3]) == list(best["reference"])
    assert all(len(set(row)) == 3 for row in top["reference"][:12].reshape(4, 3))
    assert (np.diff(top["score"][:12].reshape(4, 3)) <= 0).all()
    assert_close(read_mrc("top.mrcs"), read_mrc("best.mrcs"), 0.02)


def test_averages_come_with_their_counts(truth):
    counts = np.bincount(truth["reference"][10:].astype(int), minlength=4)
    run(f"{ALIGN} --images 10: --averages averages.hdf")
    averages, headers = read_eman("averages.hdf")
    assert [header["ptcl_repr"][0] for header in headers] == list(counts)
    inside = oracles.disc(48, 0.4)
    for average, reference in zip(averages, read_mrc("references.mrcs"), strict=True):
        assert np.corrcoef(average[inside], reference[inside])[0, 1] > 0.97
    assert not Path("averages.counts.csv").exists()

    assert "averages.counts.csv" in run(f"{ALIGN} --images 10: --averages averages.mrcs").stderr
    assert np.array_equal(read_mrc("averages.mrcs"), averages)
    table = read_table("averages.counts.csv")
    assert (list(table["reference"]), list(table["count"])) == ([0, 1, 2, 3], list(counts))


def test_the_demo_counts_right_poses():
    run("simulate . --count 100 --views 4 --box 48 --snr 0.03")
    run(f"{ALIGN} --method footprint")
    right = right_poses(read_table("truth.csv"), read_table("poses.csv")).sum()
    assert 0 < right < 100
    script = ["awk", "-f", str(ROOT / "scripts/right_poses.awk"), "truth.csv", "poses.csv"]
    assert subprocess.check_output(script, text=True) == f"Right poses: {right}.0% ({right} of 100)\n"
