"""Which row of a TIFF page comes first, and what that means for tables."""

from pathlib import Path

import h5py
import numpy as np
import oracles
import pytest
import tifffile
from image_files import converted
from support import (
    angle_between,
    assert_close,
    fail,
    noise,
    read_images,
    read_mrc,
    read_star,
    read_table,
    run,
    smooth,
    write_mrc,
)

FRAMES = noise(5, 6, 8)
CAMERA = {"metadata": None, "software": "camera"}


def write_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["images"] = array


@pytest.mark.parametrize(
    ("options", "top_first"),
    [
        ({}, True),
        ({"metadata": None}, True),
        ({"software": "script"}, True),
        ({"imagej": True, "software": False}, True),
        ({"ome": True, "software": False}, True),
        ({"truncate": True}, True),
        (CAMERA, False),
        ({"metadata": None, "software": False}, False),
    ],
)
def test_the_writer_of_a_file_decides(options, top_first):
    tifffile.imwrite("in.tif", FRAMES, **options)
    assert np.array_equal(converted("in.tif"), FRAMES if top_first else FRAMES[:, ::-1])
    assert np.array_equal(converted("in.tif", "--tiff-rows", "top"), FRAMES)
    assert np.array_equal(converted("in.tif", "--tiff-rows", "bottom"), FRAMES[:, ::-1])
    for line in ("convert in.tif -o out.tif", "convert in.tif in.tif -o out.tif --images 5:"):
        run(line)
        assert np.array_equal(tifffile.imread("out.tif"), FRAMES)
        assert np.array_equal(converted("out.tif"), converted("in.tif"))


@pytest.mark.parametrize("shape", [(6, 8), (5, 6, 8), (2, 5, 6, 8)])
def test_an_array_stays_that_array(shape):
    write_hdf5("in.h5", noise(*shape))
    run("convert in.h5 out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), noise(*shape))
    assert np.array_equal(converted("out.tif"), converted("in.h5"))


@pytest.mark.parametrize("suffix", ["mrcs", "hdf", "spi", "star", "h5"])
@pytest.mark.parametrize(
    "line", ["convert in.{} -o", "ccf in.{} -o", "align in.{0} in.{0} -o t.csv --averages"]
)
def test_results_keep_the_order_of_their_input(line, suffix):
    write_mrc("source.mrcs", smooth(2, 16, 16, radius=6), 2)
    run(f"convert source.mrcs -o in.{suffix}")
    for output in ("out.h5", "out.tif"):
        run(f"{line.format(suffix)} {output}")
    expected = read_images("out.h5")
    assert np.array_equal(tifffile.imread("out.tif"), expected if suffix == "h5" else expected[:, ::-1])
    run(f"{line.format(suffix)} out.tif --tiff-rows top")
    assert np.array_equal(tifffile.imread("out.tif"), expected)


def make_particles(box):
    """As tifffile writes them, and as RELION sees those files."""
    references = smooth(2, box, box, radius=10)
    write_mrc("array_references.mrcs", references, 1)
    Path("moves.csv").write_text("image,alpha,tx,ty\n0,40,2,-1.5\n1,250,-1,2.5\n")
    run("transform array_references.mrcs moves.csv -o array_particles.mrcs")
    for name in ("references", "particles"):
        array = read_mrc(f"array_{name}.mrcs")
        tifffile.imwrite(f"{name}.tif", array)
        write_mrc(f"relion_{name}.mrcs", array[:, ::-1], 1)
    return references


def assert_same_star(path, expected):
    found, expected = read_star(path)["particles"], read_star(expected)["particles"]
    assert angle_between(found["AnglePsi"], expected["AnglePsi"]).max() < 0.5
    for label in ("OriginXAngst", "OriginYAngst"):
        assert found[label] == pytest.approx(expected[label], abs=0.1)


@pytest.mark.parametrize("box", [32, 33])
def test_lists_mean_relions_order(box):
    references, inside = make_particles(box), oracles.disc(box, 0.25)
    run("align relion_particles.mrcs relion_references.mrcs -o relion.star")
    for stack in ("references.tif", "array_references.mrcs", "relion_references.mrcs"):
        run(f"align particles.tif {stack} -o t.star")
        assert_same_star("t.star", "relion.star")
    run("align relion_particles.mrcs references.tif -o other.star")
    assert_same_star("other.star", "relion.star")
    for suffix in ("csv", "lst"):
        run(f"align particles.tif references.tif -o t.{suffix}")
        run(f"select t.{suffix} -o selected.star")
        assert_same_star("selected.star", "relion.star")

    run("select t.star -o from_star.csv")
    for table in ("t.star", "t.lst", "t.csv", "from_star.csv"):
        run(f"transform particles.tif {table} -o out.mrcs")
        assert_close(read_mrc("out.mrcs")[:, inside], references[:, inside], 0.2)
    run("transform t.star t.star -o out.mrcs")
    assert_close(read_mrc("out.mrcs")[:, ::-1][:, inside], references[:, inside], 0.2)


def test_no_table_is_applied_in_the_other_order():
    make_particles(32)
    run("align particles.tif references.tif -o top.csv --aligned top.tif")
    assert read_table("top.csv")["tiff_rows"] == ["top", "top"]
    run("align particles.tif references.tif -o bottom.csv --tiff-rows bottom")
    lines = Path("bottom.csv").read_text().splitlines()
    Path("old.csv").write_text("".join(",".join(line.split(",")[:8]) + "\n" for line in lines))

    fail("transform particles.tif old.csv -o out.tif", "old.csv", "0.1.0", "--tiff-rows bottom")
    fail("select old.csv --particles particles.tif -o out.star", "--tiff-rows")
    for line in ("bottom.csv", "old.csv --tiff-rows bottom", "top.csv --tiff-rows bottom"):
        run(f"transform particles.tif {line} -o out.tif")
        assert_close(tifffile.imread("out.tif"), tifffile.imread("top.tif"), 0.02)

    tifffile.imwrite("camera.tif", tifffile.imread("particles.tif"), **CAMERA)
    fail("transform camera.tif top.csv --by-position -o out.tif", "camera.tif", "--tiff-rows")
    run("transform camera.tif top.csv --by-position --tiff-rows top -o out.tif")
    assert_close(tifffile.imread("out.tif"), tifffile.imread("top.tif"), 1e-3)


def test_select_does_not_hide_that_a_table_is_of_the_first_release():
    make_particles(32)
    run("align particles.tif references.tif -o top.csv --aligned top.tif")
    run("align particles.tif references.tif -o bottom.csv --tiff-rows bottom")
    lines = Path("bottom.csv").read_text().splitlines()
    Path("old.csv").write_text("".join(",".join(line.split(",")[:10]) + "\n" for line in lines))
    run("select old.csv -o unsaid.csv")
    fail("transform particles.tif unsaid.csv -o out.tif", "unsaid.csv", "--tiff-rows bottom")
    run("select old.csv -o said.csv --tiff-rows bottom")
    run("transform particles.tif said.csv -o out.tif")
    assert_close(tifffile.imread("out.tif"), tifffile.imread("top.tif"), 0.02)


@pytest.mark.parametrize("table", ["poses.star", "poses.lst", "poses.csv --tiff-rows bottom"])
def test_a_copy_in_another_format_needs_its_order_told(table):
    make_particles(32)
    run("align particles.tif references.tif -o top.csv --aligned top.tif")
    run("transform array_particles.mrcs top.csv --by-position -o out.mrcs")
    expected = tifffile.imread("top.tif")
    assert_close(read_mrc("out.mrcs"), expected, 1e-3)

    run(f"align particles.tif references.tif -o {table}")
    rest = f"{table.split()[0]} --by-position -o out.mrcs"
    fail(f"transform array_particles.mrcs {rest}", "array_particles.mrcs", "--tiff-rows")
    run(f"transform array_particles.mrcs {rest} --tiff-rows top")
    assert_close(read_mrc("out.mrcs"), expected, 0.02)
    run(f"transform relion_particles.mrcs {rest} --tiff-rows bottom")
    assert_close(read_mrc("out.mrcs")[:, ::-1], expected, 0.02)


def test_inputs_of_both_orders_need_the_order_of_their_tiff_told():
    make_particles(32)
    line = "convert array_particles.mrcs particles.tif -o both.tif"
    fail(line, "both.tif", "--tiff-rows")
    run(line + " --tiff-rows top")
    assert np.array_equal(tifffile.imread("both.tif")[2:], tifffile.imread("particles.tif"))
