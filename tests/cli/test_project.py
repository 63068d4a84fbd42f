"""project, alone, before align, and beside relion_project."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import assert_close, fail, noise, read_eman, read_mrc, read_star, run, write_mrc, write_star

ATOMS = np.random.default_rng(3).uniform(-7, 7, (25, 3))
ANGLES = ("AngleRot", "AngleTilt", "AnglePsi")


def gaussians(places, box):
    axes = np.indices((box,) * places.shape[1])[::-1] - box // 2
    return sum(np.exp(-((axes.T - place) ** 2).sum(-1).T / 4) for place in places)


def matrix(rot, tilt, psi):
    def turn(degrees, a, b):
        result, angle = np.eye(3), np.radians(degrees)
        result[[a, a, b, b], [a, b, a, b]] = np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)
        return result

    return turn(psi, 0, 1) @ turn(tilt, 2, 0) @ turn(rot, 0, 1)


def matrices(rows):
    return np.array([matrix(*angles) for angles in zip(*(rows[name] for name in ANGLES), strict=True)])


def exact(rows, box, pixel_size=2):
    origins = np.stack([rows["OriginXAngst"], rows["OriginYAngst"]], 1) / pixel_size
    views = [gaussians(ATOMS @ m[:2].T - by, box) for m, by in zip(matrices(rows), origins, strict=True)]
    return np.array(views) * np.sqrt(4 * np.pi)


def some_rows(count=6):
    rng = np.random.default_rng(5)
    return {
        "AngleRot": rng.uniform(-180, 180, count),
        "AngleTilt": np.degrees(np.arccos(rng.uniform(-1, 1, count))),
        "AnglePsi": rng.uniform(-180, 180, count),
        "OriginXAngst": rng.uniform(-5, 5, count),
        "OriginYAngst": rng.uniform(-5, 5, count),
    }


def optics(pixel_size, box):
    values = {"OpticsGroup": 1, "OpticsGroupName": "one", "Voltage": 300, "SphericalAberration": 2.7}
    values |= {"ImagePixelSize": pixel_size, "ImageSize": box, "ImageDimensionality": 2}
    return {name: [value] for name, value in values.items()}


def correlations(images, others):
    return np.array([np.corrcoef(a.flat, b.flat)[0, 1] for a, b in zip(images, others, strict=True)])


@pytest.fixture(autouse=True)
def _map(_in_fresh_folder):
    write_mrc("map.mrc", gaussians(ATOMS, 40), 2)


def test_even_directions(device):
    run("project map.mrc -o views.mrcs --step 40", device=device)
    star = read_star("views.star")
    assert [star["optics"][name][0] for name in ("ImagePixelSize", "ImageSize")] == [2, 40]
    assert star["particles"]["ImageName"][1] == "000002@views.mrcs"
    assert_close(read_mrc("views.mrcs"), exact(star["particles"], 40), 0.03)
    assert json.loads(run("info views.mrcs --json").stdout)["pixel_size"] == 2


def test_the_default_step_and_a_symmetry():
    run("project map.mrc -o all.star")
    run("project map.mrc -o some.star --symmetry d2")
    assert len(read_mrc("all.mrcs")) == pytest.approx(41253 / 15**2, rel=0.06)
    assert len(read_mrc("some.mrcs")) == pytest.approx(41253 / 15**2 / 4, rel=0.2)


@pytest.mark.parametrize("box", [40, 41])
def test_a_table_of_angles_and_origins(box, device):
    write_mrc("map.mrc", gaussians(ATOMS, box), 2)
    rows = some_rows()
    write_star("angles.star", particles=rows)
    run("project map.mrc -o views.star --angles angles.star", device=device)
    assert_close(read_mrc("views.mrcs"), exact(rows, box), 0.02)
    for name, values in rows.items():
        assert read_star("views.star")["particles"][name] == pytest.approx(values, abs=1e-4)


def test_origins_in_other_pixels_and_angles_in_csv():
    rows = some_rows()
    in_pixels = {name: rows[name] for name in ANGLES}
    in_pixels |= {f"Origin{axis}": rows[f"Origin{axis}Angst"] / 4 for axis in "XY"}
    write_star("old.star", optics=optics(4, 20), particles=in_pixels)
    run("project map.mrc -o old_views.mrcs --angles old.star")
    assert_close(read_mrc("old_views.mrcs"), exact(rows, 40), 0.02)

    Path("picks.csv").write_text("x,rot,tilt,psi\n1,10,20,30\n")
    run("project map.mrc -o views.mrcs --angles picks.csv --pixel-size 3")
    star = read_star("views.star")
    assert [star["particles"][name][0] for name in ANGLES] == [10, 20, 30]
    assert star["optics"]["ImagePixelSize"] == [3]


@pytest.mark.parametrize("references", ["views.star", "views.hdf"])
def test_align_finds_all_three_angles(references):
    rows = some_rows(12)
    write_mrc("particles.mrcs", exact(rows, 40) + noise(12, 40, 40), 2)
    run(f"project map.mrc -o {references} --step 10")
    run(f"align particles.mrcs {references} -o found.star --max-shift 5")
    found = read_star("found.star")["particles"]
    cosines = (np.einsum("nij,nij->n", matrices(found), matrices(rows)) - 1) / 2
    assert cosines.min() > np.cos(np.radians(10))
    for name in ("OriginXAngst", "OriginYAngst"):
        assert found[name] == pytest.approx(rows[name], abs=1)


def test_other_formats_and_a_small_budget(host_device):
    with h5py.File("in.h5", "w") as file:
        file["map"] = read_mrc("map.mrc")
    run("project map.mrc -o views.mrcs --step 8")
    run("project in.h5:/map -o out.h5:/a/views --step 8 --gpu-memory 6M --host-memory 8M", device=host_device)
    run("convert out_a_views.star back.hdf")
    assert_close(read_eman("back.hdf")[0], read_mrc("views.mrcs"))


def test_updating_follows_the_angles():
    line = "project map.mrc -o views.star --angles angles.star --update"
    for count, is_current in ((2, False), (0, True), (3, False)):
        if count:
            write_star("angles.star", particles=some_rows(count))
        assert ("current" in run(line).stderr) == is_current
    assert len(read_mrc("views.mrcs")) == 3


def test_refusals():
    write_mrc("flat.mrc", noise(1, 8, 8))
    write_mrc("stack.mrcs", noise(8, 8, 8))
    write_mrc("nan.mrc", np.full((8, 8, 8), np.nan))
    write_mrc("sizeless.mrc", noise(8, 8, 8))
    write_star("angles.star", particles=some_rows())
    write_star("none.star", particles={"CoordinateX": [1]})
    write_star("gap.star", particles={"AngleRot": [1, 2], "AngleTilt": [1, "nan"]})
    write_star("words.star", particles={"AngleRot": [1, "two"], "AngleTilt": [1, 2]})
    fail("project flat.mrc -o out.star", "flat.mrc", "3D map")
    fail("project stack.mrcs -o out.star", "stack.mrcs", "--volume")
    fail("project nan.mrc -o out.star", "nan.mrc", "not finite")
    fail("project sizeless.mrc -o out.star --angles angles.star", "angles.star", "--pixel-size")
    fail("project map.mrc -o out.star --angles none.star", "none.star", "rlnAngleRot")
    fail("project map.mrc -o out.star --angles gap.star", "gap.star", "row 2", "rlnAngleTilt")
    fail("project map.mrc -o out.star --angles words.star", "words.star", "two")
    fail("project map.mrc -o out.star --angles absent.star", "absent.star")
    fail("project map.mrc -o out.star --symmetry C0", "C0", status=2)
    fail("project map.mrc -o out.star --angles angles.star --step 5", "--step", status=2)
    # Nothing that it reads, or that another program wrote, is lost.
    fail("project map.mrc -o angles.mrcs --angles angles.star --force", "angles.star")
    fail("project map.mrc -o map.mrc", "map.mrc")
    fail("project map.mrc -o stack.star", "stack.mrcs", "--force")


@pytest.mark.skipif(not shutil.which("relion_project"), reason="RELION is not installed")
@pytest.mark.parametrize("rough", [0, 0.3])
def test_beside_relion(rough):
    write_mrc("map.mrc", gaussians(ATOMS, 40) + rough * noise(40, 40, 40), 2)
    write_star("angles.star", optics=optics(2, 40), particles=some_rows() | {"OpticsGroup": [1] * 6})
    run("project map.mrc -o views.star --angles angles.star")
    for angles in ("angles.star", "views.star"):
        words = ["relion_project", "--i", "map.mrc", "--o", "theirs", "--ang", angles, "--angpix", "2"]
        subprocess.run(words, check=True, capture_output=True)
        assert correlations(read_mrc("views.mrcs"), read_mrc("theirs.mrcs")).min() > 0.995


@pytest.mark.parametrize("kind", ["centered", "shifted"])
def test_relion_is_a_pixel_off_in_an_odd_box(kind, shared):
    folder = shared / "data/real/ribo70s"
    run("project -o views.mrcs", folder / "ribo70s_65.mrc", "--angles", folder / f"rln_proj_65_{kind}.star")
    theirs = np.roll(read_mrc(folder / f"rln_proj_65_{kind}.mrcs"), (-1, -1), (1, 2))
    assert correlations(read_mrc("views.mrcs"), theirs).min() > 0.995
