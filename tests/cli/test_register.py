"""`imgcache register`, and `transform` with its table."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from movie_files import likeness, specimen
from support import fail, read_images, read_json, read_table, run, write_mrc

SHAPE = (72, 88)
PATH = np.array([0, 1.3 - 0.6j, 2.9 + 1.2j, -4.4 + 2.5j, -3.1 + 5.2j])


def lapse(seed=0, path=PATH):
    light = np.array([1 + specimen(SHAPE, moved, seed) for moved in path])
    return np.random.default_rng(seed).poisson(200 * light.clip(0)).astype("u2")


def write(path, frames):
    with h5py.File(path, "w") as file:
        file["frames"] = frames


def shifts(path):
    table = read_table(path)
    return table["dx"] + 1j * table["dy"]


def test_a_lapse_comes_out_still_in_its_own_type(device):
    write("in.h5", lapse())
    run("register in.h5 -o out.h5 --shifts s.csv --mean mean.h5 --report r.html", device=device)
    assert Path("s.csv").read_text().startswith("image,dx,dy,score,status,")
    assert abs(shifts("s.csv") - PATH).max() < 0.03
    with h5py.File("out.h5") as out, h5py.File("mean.h5") as mean:
        assert (out["images"].dtype, mean["images"].dtype) == ("u2", "f4")
        assert np.array_equal(out["images"][0], lapse()[0])
        assert abs(mean["images"][0] - out["images"][:].mean(0)).max() <= 0.5
        assert likeness(mean["images"][0], specimen(SHAPE)) > 0.97
    assert all(part in Path("r.html").read_text() for part in ("mean before", "mean after", 'id="path"'))


def test_the_table_moves_another_stack_alike():
    write("a.h5", lapse())
    write("b.h5", lapse(seed=1))
    run("register a.h5 -o out.h5 --shifts s.csv")
    run("transform a.h5 s.csv -o again.h5 --type same")
    assert abs(read_images("again.h5").astype(int) - read_images("out.h5")).max() <= 1
    head, *rows = Path("s.csv").read_text().splitlines()
    Path("sorted.csv").write_text("\n".join([head, *rows[::-1]]))
    run("transform a.h5 sorted.csv -o sorted.h5 --type same")
    assert np.array_equal(read_images("sorted.h5"), read_images("again.h5"))
    fail("transform b.h5 s.csv -o other.h5", "--by-position")
    run("transform b.h5 s.csv -o other.h5 --by-position")
    assert likeness(read_images("other.h5")[4], specimen(SHAPE, seed=1)) > 0.9


def test_one_channel_is_measured_and_all_are_moved():
    unrelated = lapse(seed=2, path=PATH[::-1])
    frames = np.stack([unrelated, lapse()], 1)
    frames[2, 1] = 0
    metadata = {"axes": "TCYX", "unit": "um", "finterval": 250, "tunit": "ms"}
    tifffile.imwrite("in.tif", frames, imagej=True, resolution=(4, 4), metadata=metadata)
    run("register in.tif --channel 1 -o out.tif --mean mean.tif --shifts s.json")
    rows = read_json("s.json")
    assert [row["status"] for row in rows[4:6]] == ["no_match", "blank"]
    assert abs(rows[8]["dx"] - PATH[4].real) < 0.03
    assert rows[8]["dx"] == rows[9]["dx"]
    with tifffile.TiffFile("out.tif") as out:
        assert (out.series[0].axes, out.series[0].dtype) == ("TCYX", "u2")
        assert out.imagej_metadata["finterval"] == 0.25
        numerator, denominator = out.pages[0].tags["XResolution"].value
        assert numerator / denominator == pytest.approx(4)
        assert likeness(out.asarray()[4, 0], specimen(SHAPE, -PATH[4], seed=2)) > 0.9
    assert likeness(tifffile.imread("mean.tif")[1], specimen(SHAPE)) > 0.97
    assert "the first of 2 channels" in run("register in.tif --shifts t.csv").stderr
    fail("register in.tif --channel 2 --shifts u.csv", "in.tif", "no channel 2")
    fail("register in.tif --images 1:6 --shifts u.csv", "in.tif", "part of a time point")


def test_channels_are_never_aligned_with_each_other():
    frames = np.stack([lapse(), lapse(seed=2)], 1)
    tifffile.imwrite("slices.tif", frames, imagej=True, metadata={"axes": "ZCYX"})
    fail("register slices.tif -o out.tif", "slices.tif", "--stack")
    run("register slices.tif --stack --shifts s.csv")
    assert abs(shifts("s.csv") - PATH.repeat(2)).max() < 0.03
    tifffile.imwrite("once.tif", frames[3], imagej=True, metadata={"axes": "CYX"})
    run("register once.tif -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), frames[3])


def test_drift_is_counted_from_a_frame_or_a_file():
    write_mrc("in.mrcs", lapse().astype("f4"), 2.5)
    write_mrc("ref.mrc", specimen(SHAPE, 2 - 1j)[None].astype("f4"))
    run("register in.mrcs --images 1: --reference 3 --shifts a.csv")
    assert abs(shifts("a.csv") - (PATH[1:] - PATH[3])).max() < 0.03
    run("register in.mrcs --reference ref.mrc --shifts b.csv --crop -o cropped.mrcs")
    assert abs(shifts("b.csv") - (PATH - (2 - 1j))).max() < 0.03
    assert read_images("cropped.mrcs").shape == (5, 72 - 7, 88 - 7 - 1)
    fail("register in.mrcs --reference 5 --shifts c.csv", "in.mrcs", "no frame 5")
    fail("register in.mrcs --reference in.mrcs --shifts c.csv", "in.mrcs", "needs one")
    fail("register in.mrcs", "--shifts", status=2)


def test_volumes_have_dz():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(24, 48, 48)).astype("f4")
    write(
        "in.h5", np.array([whole[z : z + 16, y : y + 36, x : x + 36] for z, y, x in [(4, 6, 6), (2, 9, 5)]])
    )
    run("register in.h5 --shifts s.csv --crop -o out.h5")
    table = read_table("s.csv")
    assert np.allclose([table[name][1] for name in ("dx", "dy", "dz")], [1, -3, 2], atol=0.01)
    first, second = read_images("out.h5")
    assert first.shape == (14, 33, 35)
    assert abs(first - second).max() < 0.1
    run("transform in.h5 s.csv -o moved.h5")
    assert abs(read_images("moved.h5")[1, :14, 3:, :35] - first).max() < 0.1


def test_patches_undo_a_warp():
    y, x = np.indices((128, 128)) / 128
    bend = 2 * np.sin(4 * y) + 1.5j * np.cos(3 * x)
    write("in.h5", np.array([specimen((128, 128), share * bend) for share in (0, 0.5, 1, -0.5)], "f4"))
    run("register in.h5 --patches 5 -o out.h5")
    assert likeness(read_images("out.h5")[2], specimen((128, 128))) > 0.98


def test_a_long_lapse_passes_through_small_budgets(device):
    base = np.random.default_rng(0).poisson(20, (120, 120)).astype("u1")
    steps = np.random.default_rng(1).integers(20, 30, (700, 2))
    write("in.h5", np.array([base[y : y + 64, x : x + 64] for y, x in steps]))
    run("register in.h5 --shifts s.csv -o out.h5 --gpu-memory 1M --host-memory 1M", device=device)
    assert abs(shifts("s.csv") - (steps[0] - steps) @ [1j, 1]).max() < 0.01


def test_a_real_cell_comes_out_still(shared):
    run("register --shifts before.csv --crop -o still.tif", shared / "data/real/pc12_drift.tif")
    assert 14 < abs(shifts("before.csv")).max() < 16
    frames = tifffile.imread("still.tif").astype(float)
    spectra = np.fft.fft2(frames - frames.mean((1, 2), keepdims=True))
    maps = np.fft.ifft2(spectra[1:] * spectra[:-1].conj()).real
    assert not maps.reshape(len(maps), -1).argmax(1).any()
