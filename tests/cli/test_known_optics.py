"""What a STAR file knows of its particles: their origins, and what was done about the CTF."""

from pathlib import Path

import numpy as np
import pytest
from support import offsets, read_mrc, read_table, right_poses, run, write_mrc, write_star

COUNT = 24
SIZE = 320 / 48
NAMES = [f"{row + 1}@particles.mrcs" for row in range(COUNT)]
CTF = {"DefocusU": [20000] * COUNT, "Voltage": [300] * COUNT, "SphericalAberration": [2.7] * COUNT}
MOVES = np.resize([11 - 9j, 0, -8 + 10j], COUNT)


@pytest.fixture(autouse=True)
def truth(_in_fresh_folder):
    run(f"simulate . --count {COUNT} --views 3 --box 48 --snr 5 --max-shift 1")
    return read_table("truth.csv")


def write_origins():
    images = zip(read_mrc("particles.mrcs"), MOVES, strict=True)
    write_mrc(
        "moved.mrcs", np.array([np.roll(a, (int(m.imag), int(m.real)), (0, 1)) for a, m in images]), SIZE
    )
    columns = {"OriginXAngst": -MOVES.real * SIZE, "OriginYAngst": -MOVES.imag * SIZE}
    write_star(
        "origins.star", particles={"ImageName": [n.replace("particles", "moved") for n in NAMES], **columns}
    )


def test_the_search_is_centred_on_the_origins(truth, device):
    write_origins()
    run("align particles.mrcs references.mrcs --max-shift 3 -o centred.csv", device=device)
    run("align origins.star references.mrcs --max-shift 3 -o poses.csv --report report.html", device=device)
    centred, poses = read_table("centred.csv"), read_table("poses.csv")
    assert right_poses(truth, centred).all()
    assert np.array_equal(poses["reference"], centred["reference"])
    assert np.abs(offsets(poses) - offsets(centred) - MOVES).max() < 0.01
    page = Path("report.html").read_text()
    assert "stored origin. 0.0% are at the limit" in page
    assert "pile up" not in page


def test_classes_are_centred_on_the_origins():
    write_origins()
    for name in ("particles.mrcs", "origins.star"):
        run(f"classify {name} -k 1 --iterations 1 --max-shift 0 -o {Path(name).stem}")
    assert np.abs(offsets(read_table("origins/poses.csv")) - MOVES).max() < 0.01


def test_corrected_particles_are_not_corrected_again(truth):
    write_star(
        "corrected.star",
        optics={"OpticsGroup": [1], "ImagePixelSize": [SIZE], "CtfDataAreCtfCorrected": [1]},
        particles={"ImageName": NAMES, "OpticsGroup": [1] * COUNT, **CTF},
    )
    run("align corrected.star references.mrcs -o poses.csv --averages a.mrcs")
    run("align particles.mrcs references.mrcs -o plain.csv --averages b.mrcs")
    assert right_poses(truth, read_table("poses.csv")).all()
    assert np.array_equal(read_mrc("a.mrcs"), read_mrc("b.mrcs"))


@pytest.mark.parametrize("inputs", ["ctf.star particles.mrcs", "particles.mrcs ctf.star"])
def test_a_ctf_that_only_some_particles_have_is_refused(inputs):
    write_star("ctf.star", particles={"ImageName": NAMES, **CTF})
    line = f"align {inputs} references.mrcs -o poses.csv"
    assert "--ctf none" in run(line, status=1).stderr.splitlines()[-1]
    run(f"{line} --ctf none")


@pytest.mark.parametrize(
    "line", ["align ctf.star references.mrcs -o poses.csv", "classify ctf.star -k 2 -o out"]
)
def test_a_ctf_without_a_pixel_size_asks_for_one(line):
    write_mrc("particles.mrcs", read_mrc("particles.mrcs"), 0)
    write_star("ctf.star", particles={"ImageName": NAMES, **CTF})
    assert "--pixel-size" in run(line, status=1).stderr.splitlines()[-1]
    run(f"{line} --pixel-size {SIZE}")
