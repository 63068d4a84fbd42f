"""Public files from electron microscopy, and accuracy against known poses. Skips without the outside data."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import (
    angle_between,
    assert_close,
    offsets,
    read_eman,
    read_images,
    read_mrc,
    read_star,
    read_table,
    run,
    write_mrc,
)


def converted(path, *flags):
    run("convert", path, "out.h5", *flags)
    return read_images("out.h5")


def test_every_mrc_file_reads_with_the_right_pixels(shared):
    paths = [path for path in (shared / "data").rglob("*") if path.suffix in (".mrc", ".mrcs", ".map")]
    assert paths
    for path in paths:
        # Columns, rows and sections name the axes 1 (x), 2 (y) and 3 (z) in any order.
        axes = list(np.fromfile(path, "<i4", 19)[:15:-1])
        order = [axes.index(axis) for axis in (3, 2, 1)] if sorted(axes) == [1, 2, 3] else [0, 1, 2]
        expected = read_mrc(path).transpose(order)
        assert np.array_equal(converted(path).squeeze(), expected.squeeze()), path


def test_every_eman_file_reads_with_the_right_pixels(shared):
    paths = list((shared / "data").rglob("*.hdf"))
    assert paths
    with h5py.File(shared / "data/eman2/reference.h5") as reference:
        decoded = {name: pixels[()] for name, pixels in reference["decoded"].items()}
    for path in paths:
        assert_close(converted(path), decoded[path.name] if path.name in decoded else read_images(path), 1e-6)


def test_the_holes_are_21_26_apart(shared, device):
    first, second = (shared / f"data/real/holes{n}_mode1.mrc" for n in (1, 2))
    run("ccf --peaks p.csv", second, first, device=device)
    peaks = read_table("p.csv")
    assert [*peaks["dx"], *peaks["dy"]] == pytest.approx([21, 26], abs=1)


def test_class_averages_aligned_to_themselves_stay_put(shared, device):
    path = shared / "data/real/nup133_isac.hdf"
    run("align -o poses.csv", path, path, device=device)
    poses = read_table("poses.csv")
    assert list(poses["reference"]) == list(poses["image"]) == list(range(13))
    assert not poses["mirror"].any()
    assert angle_between(poses["alpha"], 0).max() <= 0.05
    assert abs(offsets(poses)).max() <= 0.02
    assert poses["score"] == pytest.approx(1, abs=1e-3)


def test_experimental_particles_align_to_their_classes(shared, fast_device):
    folder = shared / "data/real/bgal"
    write_mrc(
        "particles.mrcs", np.concatenate([read_mrc(p) for p in sorted(folder.glob("Extract/**/*.mrcs"))])
    )
    path = folder / "class2d_classes.mrcs"
    run("align -o poses.csv --max-shift 8 --aligned aligned.h5 particles.mrcs", path, device=fast_device)
    poses = read_table("poses.csv")
    assert poses["status"] == ["ok"] * 920
    chosen = read_mrc(path)[poses["reference"].astype(int)]
    assert chosen.std(axis=(1, 2)).min() > 0, "a blank class was chosen"
    before, after = (
        (read_images(name) * chosen).sum(axis=(1, 2)) for name in ("particles.mrcs", "aligned.h5")
    )
    assert (after > before).mean() > 0.9


def test_every_star_file_reads_with_the_right_pixels(shared):
    paths = [path for path in (shared / "data").rglob("*.star") if any(path.parent.glob("*.mrcs"))]
    assert paths
    for path in paths:
        *_, particles = read_star(path).values()
        names = [name.split("@") for name in particles["ImageName"]]
        stacks = {file: read_mrc(path.parent / file) for file in {file for _, file in names}}
        assert np.array_equal(
            converted(path), [stacks[file][int(number) - 1] for number, file in names]
        ), path


def test_relion_3_0_and_3_1_give_one_ctf(shared):
    ctfs = []
    for version, pixel_size in (("30", 1.338), ("31", 1.4)):
        run("convert", shared / f"data/real/aspire/relion{version}.star", "out.hdf")
        headers = read_eman("out.hdf")[1]
        assert headers[0]["apix_x"][0] == pytest.approx(pixel_size)
        ctfs.append([header["ctf"].split()[:7] for header in headers])
    assert ctfs[0] == ctfs[1]
    numbers = [float(word.removeprefix(b"E")) for word in ctfs[0][0]]
    assert numbers == pytest.approx([2.1274957, -0.01763047, 7.476096, 0, 10, 300, 2.7])


def test_shifted_projections_align_with_relions_origins(shared, fast_device):
    shifted, centred = (
        shared / f"data/real/ribo70s/rln_proj_65_{name}.star" for name in ("shifted", "centered")
    )
    run("align -o poses.star --max-shift 14", shifted, centred, device=fast_device)
    expected, found = (read_star(path)["particles"] for path in (shifted, "poses.star"))
    assert list(found["ClassNumber"]) == [1, 2, 3, 4]
    assert angle_between(found["AnglePsi"], expected["AnglePsi"]).max() <= 0.3
    for label in ("OriginX", "OriginY"):
        assert found[label] == pytest.approx(expected[label], abs=0.1)
        assert found[f"{label}Angst"] == pytest.approx(found[label])
    for label in ("AngleRot", "AngleTilt"):
        assert found[label] == pytest.approx(expected[label])


@pytest.mark.parametrize(("snr", "least"), [(1, 0.99), (0.1, 0.88)])
def test_accuracy(shared, fast_device, snr, least):
    pytest.importorskip("scipy")
    script = [sys.executable, "-B", str(shared / "bench/accuracy.py")]
    subprocess.run([*script, "make", str(Path.cwd()), "--snr", str(snr)], check=True)
    run("align particles.mrcs references.mrcs -o poses.csv --method footprint", device=fast_device)
    assert json.loads(subprocess.check_output([*script, "score", ".", "poses.csv"]))["right"] >= least
