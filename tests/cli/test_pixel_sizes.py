"""Particles of several pixel sizes in one input."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support import read_mrc, read_table, right_poses, run, write_eman, write_mrc, write_star

COUNT = 24
BOX = 40
SIZES = {"a": 8.0, "b": 320 / 50, "c": 10.0}
ALIGN = "references.mrcs --max-shift 3"


def in_box(images):
    padded = np.pad(images, ((0, 0), (BOX, BOX), (BOX, BOX)))
    first = padded.shape[1] // 2 - BOX // 2
    return padded[:, first : first + BOX, first : first + BOX]


@pytest.fixture(autouse=True)
def truth(_in_fresh_folder):
    """mixed.star takes its rows in turn from a.mrcs, b.mrcs and c.mrcs. A simulated box spans 320 A."""
    tables = []
    for name, size in SIZES.items():
        run(f"simulate {name} --count {COUNT} --views 3 --box {round(320 / size)} --snr inf --max-shift 2")
        write_mrc(f"{name}.mrcs", in_box(read_mrc(f"{name}/particles.mrcs")), size)
        tables.append(read_table(f"{name}/truth.csv"))
    Path("a/references.mrcs").rename("references.mrcs")
    write_star(
        "mixed.star",
        optics={"OpticsGroup": [1, 2, 3], "ImagePixelSize": SIZES.values()},
        particles={
            "ImageName": [f"{row + 1}@{'abc'[row % 3]}.mrcs" for row in range(COUNT)],
            "OpticsGroup": [row % 3 + 1 for row in range(COUNT)],
        },
    )
    return {key: np.array([tables[row % 3][key][row] for row in range(COUNT)]) for key in tables[0]}


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_each_particle_is_aligned_and_averaged_at_its_own_scale(truth, device):
    line = "align mixed.star references.mrcs --max-shift 3 --diameter 280A --lowpass 20"
    assert "rescaled" in run(f"{line} -o poses.csv --averages averages.mrcs", device=device).stderr
    poses = read_table("poses.csv")
    assert right_poses(truth, poses).all()
    assert poses["score"].min() > 0.95
    for average, reference in zip(read_mrc("averages.mrcs"), read_mrc("references.mrcs"), strict=True):
        assert correlation(average, reference) > 0.99

    run(f"{line} -o part.csv --images 4:9", device=device)
    assert read_table("part.csv")["alpha"] == pytest.approx(poses["alpha"][4:9], abs=0.01)


@pytest.mark.parametrize("name", ["stated.lst", "plain.lst", "mixed.hdf"])
def test_other_formats_mix_pixel_sizes_too(truth, name):
    run("select mixed.star -o stated.lst")
    run("convert mixed.star mixed.hdf")
    Path("plain.lst").write_text("#LST\n" + "".join(f"{i}\t{'abc'[i % 3]}.mrcs\n" for i in range(COUNT)))
    run(f"align {name} references.mrcs --max-shift 3 -o poses.csv")
    assert right_poses(truth, read_table("poses.csv")).all()


@pytest.mark.parametrize("name", ["rare.star", "stated.lst"])
def test_one_odd_particle_in_a_long_list_is_noticed(name):
    sizes = [SIZES["b" if row == 1 else "a"] for row in range(1000)]
    names = [f"2@{'b' if row == 1 else 'a'}.mrcs" for row in range(1000)]
    for stack in "ab":
        write_mrc(f"{stack}.mrcs", read_mrc(f"{stack}.mrcs"))
    write_star("rare.star", particles={"ImageName": names, "ImagePixelSize": sizes})
    run("select rare.star -o stated.lst")
    run(f"align {name} references.mrcs --max-shift 3 --images :2 -o poses.csv")
    assert read_table("poses.csv")["score"].min() > 0.95


@pytest.mark.parametrize("name", ["rare.hdf", "rare.spi"])
def test_one_odd_particle_in_a_long_stack_is_noticed(name):
    stacks = ["b" if row == 1 else "a" for row in range(400)]
    images = {stack: read_mrc(f"{stack}.mrcs")[1] for stack in "ab"}
    write_eman("rare.hdf", [images[stack] for stack in stacks])
    with h5py.File("rare.hdf", "r+") as file:
        for row, stack in enumerate(stacks):
            file[f"MDF/images/{row}"].attrs["EMAN.apix_x"] = np.array([SIZES[stack]], "f4")
    run("convert rare.hdf rare.spi")
    assert "rescaled" in run(f"align {name} {ALIGN} --images :3 -o poses.csv").stderr
    assert read_table("poses.csv")["score"].min() > 0.95


def test_classes_gather_one_view_across_pixel_sizes(truth):
    rows = np.flatnonzero(truth["reference"] == 0)
    names = [f"{row + 1}@{name}.mrcs" for name in SIZES for row in rows]
    write_star("view.star", particles={"ImageName": names})
    run("classify view.star -k 1 --mirror --iterations 8 --max-shift 4 -o out")
    assert read_table("out/poses.csv")["score"].min() > 0.95


def test_a_given_pixel_size_holds_for_all():
    assert "rescaled" not in run(f"align mixed.star {ALIGN} -o poses.csv --pixel-size 8").stderr


def test_pixel_sizes_far_apart_are_refused():
    write_star("far.star", particles={"ImageName": ["1@a.mrcs", "2@a.mrcs"], "ImagePixelSize": [8, 800]})
    result = run(f"align far.star {ALIGN} -o poses.csv", status=1)
    assert "far.star" in result.stderr.splitlines()[-1]
    assert "particle 1 has pixels of 800 A" in result.stderr
