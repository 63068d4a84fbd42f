"""Contact sheets."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from pictures import is_grey, is_red, likeness, read_sheet
from support import fail, noise, read_mrc, read_table, run, write_eman, write_mrc


def show(line):
    run(f"show {line} -o out.png")
    return read_sheet("out.png")


def show_images(images):
    write_mrc("a.mrcs", images)
    return show("a.mrcs --stack")


def undone(tile, shape):
    """The image's own pixels, of an enlarged tile."""
    zoom = tile.grey.shape[0] // shape[0]
    assert tile.grey.shape == (zoom * shape[0], zoom * shape[1])
    return tile.grey[::-zoom, ::zoom]


@pytest.fixture
def number():
    """Reads the digits of a label, which it learns from a sheet of ten images."""
    digits = {tile.label[0]: str(digit) for digit, tile in enumerate(show_images(noise(10, 8, 8)))}
    assert len(digits) == 10
    return lambda letters: int("".join(digits.get(letter, "") for letter in letters))


@pytest.mark.parametrize("shape", [(32, 32), (9, 60), (31, 17)])
def test_each_image_is_drawn_with_y_upwards(shape):
    images = noise(5, *shape) * np.array([1e-30, 1e-3, 1, 1e3, 1e37], "f4")[:, None, None]
    for tile, image in zip(show_images(images), images, strict=True):
        assert likeness(undone(tile, shape), image.astype("f8")) > 0.999
        assert (tile.grey.min(), tile.grey.max()) == (0, 255)


def test_outliers_leave_the_contrast_alone():
    image = noise(1, 64, 64) + 1000
    image[0, 0, :3] = 1e9, -1e9, 1e6
    pixels = undone(show_images(image)[0], (64, 64))
    assert list(pixels[0, :3]) == [255, 0, 255]
    assert pixels[1:].std() > 25


def test_blank_images_lone_peaks_and_nan():
    images = np.zeros((4, 32, 32), "f4")
    images[1, 3, 4] = 1
    images[2] = np.nan
    images[3] = noise(32, 32)
    images[3, 0, :2] = np.nan, np.inf
    blank, peak, missing, spotted = show_images(images)
    assert (blank.pixels == 128).all()
    assert np.array_equal(undone(peak, (32, 32)), 255 * images[1])
    assert is_red(missing.pixels).all()
    assert is_red(spotted.pixels).mean() == 2 / 32**2
    assert spotted.grey[is_grey(spotted.pixels)].std() > 25


@pytest.mark.parametrize("length", [1, 40, 5000])
def test_a_row_is_a_curve(length):
    row = np.zeros((1, 1, length), "f4")
    row[..., length // 4] = 1
    (tile,) = show_images(row)
    assert (tile.grey == 255).any(axis=0).all()
    if length > 1:
        summit = np.flatnonzero(tile.grey[: tile.grey.shape[0] // 4].any(axis=0))
        assert summit.mean() / tile.grey.shape[1] == pytest.approx(0.25, abs=0.02)


def test_a_thin_image_stays_visible():
    assert min(show_images(noise(1, 2, 3000))[0].grey.shape) >= 8


def test_a_micrograph_is_binned():
    image = noise(1, 4096, 4096)
    (tile,) = show_images(image)
    assert likeness(tile.grey[::-1], image.reshape(1024, 4, 1024, 4).mean(axis=(1, 3))) > 0.999


def test_of_a_million_images_the_first_or_the_chosen_are_shown(number):
    write_mrc("many.mrcs", noise(1, 8, 8))
    with Path("many.mrcs").open("r+b") as file:
        file.seek(8)
        file.write((10**6).to_bytes(4, "little"))
    os.truncate("many.mrcs", 1024 + 256 * 10**6)
    messages = run("show many.mrcs -o out.png").stderr
    assert "first 256 of 1000000 images are shown; choose others with --images 256:" in messages
    assert [number(tile.label) for tile in read_sheet("out.png")] == list(range(256))
    assert [number(tile.label) for tile in show("many.mrcs --images 999998:")] == [999998, 999999]


def test_labels_are_numbers_in_the_file(number):
    write_eman("gaps.hdf", noise(3, 8, 8), [2, 5, 40])
    assert [(number(tile.label), tile.count) for tile in show("gaps.hdf")] == [(2, []), (5, []), (40, [])]


@pytest.mark.parametrize(("nz", "slices"), [(10, range(10)), (131, range(2, 131, 3))])
def test_slices_of_a_volume_share_their_contrast(nz, slices, number):
    volume = noise(nz, 16, 20)
    volume[slices[0]] *= 0.1
    write_mrc("v.mrc", volume)
    tiles = show("v.mrc --volume")
    assert [number(tile.label) for tile in tiles] == list(slices)
    assert likeness(np.array([undone(tile, (16, 20)) for tile in tiles]), volume[slices]) > 0.999


def test_each_of_several_volumes_is_shown():
    volumes = noise(2, 3, 16, 16)
    write_eman("v.hdf", volumes)
    for tile, plane in zip(show("v.hdf"), volumes.reshape(6, 16, 16), strict=True):
        assert likeness(undone(tile, (16, 16)), plane) > 0.999


@pytest.mark.parametrize("averages", ["m.hdf", "m.mrcs", "m.h5:/a/b", "out/classes.mrcs"])
def test_averages_show_their_counts(averages, number):
    run("simulate . --count 50 --box 24 --views 3")
    if averages.startswith("out"):
        run("classify particles.mrcs -k 3 --iterations 2 -o out")
    else:
        Path("out").mkdir()
        run(f"align particles.mrcs references.mrcs -o out/poses.csv --averages {averages}")
    counts = np.bincount(read_table("out/poses.csv")["reference"].astype(int))
    shown = {number(tile.label): number(tile.count) for tile in show(f"{averages} --images 1:")}
    assert shown == {1: counts[1], 2: counts[2]}


def test_classes_are_in_the_order_of_their_quality(number):
    run("simulate . --count 30 --box 24 --views 3")
    run("classify particles.mrcs -k 3 --iterations 2 -o out")
    table = Path("out/classes.csv")
    header, *rows = table.read_text().splitlines()
    rows = [row.rsplit(",", 2)[0] for row in rows]
    table.write_text(f"{header}\n{rows[0]},0.1,0\n{rows[1]},0.9,1\n{rows[2]},0.5,1\n")
    tiles = show("out/classes.mrcs")
    assert [(number(tile.label), tile.framed) for tile in tiles] == [(1, True), (2, True), (0, False)]
    for tile, image in zip(tiles, read_mrc("out/classes.mrcs")[[1, 2, 0]], strict=True):
        assert likeness(undone(tile, (24, 24)), image) > 0.99

    table.write_text("\n".join(["class,size,resolution,unit", *rows]))
    tiles = show("out/classes.mrcs")
    assert [(number(tile.label), tile.framed) for tile in tiles] == [(0, False), (1, False), (2, False)]
    assert sum(number(tile.count) for tile in tiles) == 30


def average(name, images):
    """The counts."""
    run(f"align particles.mrcs references.mrcs -o p.csv --images {images} --averages {name}")
    return list(np.bincount(read_table("p.csv")["reference"].astype(int), minlength=2))


def drop_mark(path):
    """As release 0.1.0 wrote an MRC file."""
    with Path(path).open("r+b") as file:
        file.seek(224)
        file.write(b"Written by imgcache".ljust(80, b"\0"))


def shown_counts(name, number):
    return [number(tile.count) for tile in show(name) if tile.count]


def test_stacks_of_one_name_keep_their_own_counts(number):
    run("simulate . --count 30 --box 24 --views 2")
    counts = {}
    for last, name in enumerate(["m.mrcs", "m.tif", "m.spi", "m.h5", "m.mrcs", "m.tif"], 10):
        counts[name] = average(name, f":{last}")
        assert list(read_table("m.counts.csv")["count"]) == counts[name]
    counts["m.h5:/images"] = counts["m.h5"]
    assert {name: shown_counts(name, number) for name in counts} == counts


@pytest.mark.parametrize("name", ["m.mrcs", "m.h5"])
def test_a_replaced_stack_shows_no_counts(name, number):
    run("simulate . --count 10 --box 24 --views 2")
    average(name, ":")
    run(f"convert references.mrcs {name} --force")
    assert shown_counts(name, number) == []
    with h5py.File("m.h5", "w") as file:
        file["images"] = noise(2, 8, 8)
    write_mrc("m.mrcs", noise(2, 8, 8))
    assert shown_counts(name, number) == []


def test_classes_show_only_the_table_of_their_own_run(number):
    run("simulate . --count 30 --box 24 --views 2")
    average("classes.mrcs", ":10")
    run("classify particles.mrcs -k 2 --iterations 2 -o . --force")
    assert sum(shown_counts("classes.mrcs", number)) == 30
    Path("classes.csv").write_text("class,size,resolution,unit\n0,3,,\n1,4,,\n")
    assert shown_counts("classes.mrcs", number) == []
    assert average("classes.mrcs", ":12") == shown_counts("classes.mrcs", number)


def test_tables_of_the_first_release_serve_their_own_stacks(number):
    run("simulate . --count 10 --box 24 --views 2")
    run("convert references.mrcs m.mrcs")
    drop_mark("m.mrcs")
    Path("m.counts.csv").write_text("reference,count\n0,71\n1,52\n")
    assert shown_counts("m.mrcs", number) == [71, 52]
    with h5py.File("m.h5", "w") as file:
        file["images"] = noise(2, 8, 8)
    assert shown_counts("m.h5", number) == []
    Path("m.h5").unlink()
    average("m.tif", ":")
    assert shown_counts("m.mrcs", number) == [71, 52]


def test_single_particles_show_no_counts():
    write_eman("a.hdf", noise(2, 8, 8))
    with h5py.File("a.hdf", "r+") as file:
        file["MDF/images/0"].attrs["EMAN.ptcl_repr"] = np.array([1], "i4")
    assert not any(tile.count for tile in show("a.hdf"))


@pytest.mark.parametrize("table", ["", "reference,count\n0,5\n", "count\nmany\nfew\n", "other\n1\n2\n"])
def test_a_table_that_does_not_fit_is_passed_over(table):
    write_mrc("a.mrcs", noise(2, 8, 8))
    Path("a.counts.csv").write_text(table)
    assert "no counts are shown, because of a.counts.csv" in run("show a.mrcs -o out.png").stderr
    assert not any(tile.count for tile in read_sheet("out.png"))


def test_footprints_and_skipped_stacks():
    write_mrc("a.mrcs", noise(2, 32, 32))
    run("footprint a.mrcs -o f.mrcs")
    footprints = read_mrc("f.mrcs")
    assert likeness(undone(show("f.mrcs")[1], footprints.shape[1:]), footprints[1]) > 0.99
    Path("cut.mrcs").write_bytes(Path("a.mrcs").read_bytes()[:-1])
    tiles = show("a.mrcs cut.mrcs --skip-bad")
    assert [is_red(tile.pixels).all() for tile in tiles] == [False, False, False, True]


def test_a_failure_leaves_no_picture():
    write_mrc("a.mrcs", noise(2, 8, 8))
    write_mrc("b.png", noise(2, 8, 8))
    fail("show a.mrcs -o out.jpg", "out.jpg", ".png", status=2)
    fail("show a.mrcs -o absent/out.png", "absent/out.png")
    fail("show b.png -o b.png", "is an input")
    fail("show a.mrcs -o /dev/full", "/dev/full")
