"""convert between any two formats: what it keeps, and what it says it dropped."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from image_files import converted, info
from support import fail, noise, read_eman, read_lst, read_star, run, write_mrc, write_star

IMAGES = noise(4, 12, 12)
FORMATS = ["hdf", "h5", "mrcs", "spi", "tif", "star", "lst"]
OPTICS = {
    "OpticsGroup": [1],
    "ImagePixelSize": [1.5],
    "Voltage": [200],
    "SphericalAberration": [2.7],
    "AmplitudeContrast": [0.1],
}
PARTICLES: dict[str, list] = {
    "ImageName": [f"{number}@a.mrcs" for number in (4, 3, 2, 1)],
    "OpticsGroup": [1] * 4,
    "DefocusU": [11000, 12000, 13000, 14000],
    "DefocusV": [10000, 11500, 12000, 13900],
    "DefocusAngle": [10, 20, 30, 40],
    "AnglePsi": [5, -60, 120, 170],
    "OriginXAngst": [1, 2, -3, 4],
    "OriginYAngst": [0, -1, 2, 6],
    "AngleTilt": [15, 25, 35, 45],
}


@pytest.fixture(autouse=True)
def _particles(_in_fresh_folder):
    write_mrc("a.mrcs", IMAGES, pixel_size=1.5)
    write_star("a.star", optics=OPTICS, particles=PARTICLES)


def dropped(line):
    notes = [text for text in run(line).stderr.splitlines() if "dropped" in text]
    assert len(notes) <= 1
    return "".join(notes)


@pytest.mark.parametrize("flag", ["", "--volume"])
def test_pixels_and_pixel_size_survive_between_any_two_formats(flag):
    for extension in FORMATS:
        assert not dropped(f"convert a.mrcs from.{extension} {flag}")
    for first, second in itertools.product(FORMATS, repeat=2):
        name = f"{first}_to.{second}"
        run(f"convert from.{first} {name}")
        assert np.array_equal(converted(name), IMAGES[None] if flag else IMAGES), name
        assert info(name)["pixel_size"] == 1.5, name


def test_every_format_is_recognised_under_any_name():
    for extension in FORMATS:
        run(f"convert a.mrcs B.{extension.upper()}")
        for name in ("c", "c.MRCS", "c.hdf", "c.tif", "c.star"):
            shutil.copy(f"B.{extension.upper()}", name)
            assert np.array_equal(converted(name), IMAGES), (extension, name)


@pytest.mark.parametrize("between", ["b.hdf", "b.lst"])
def test_poses_and_ctfs_survive_where_they_can(between):
    note = dropped(f"convert a.star {between}")
    assert "rlnAngleTilt" in note
    assert "poses" not in note
    assert "CTF" not in note
    assert not dropped(f"convert {between} c.star --images 1:")
    tables = read_star("c.star")
    for label in PARTICLES.keys() - {"ImageName", "AngleTilt"}:
        assert tables["particles"][label] == pytest.approx(PARTICLES[label][1:], rel=1e-5, abs=1e-3), label
    assert tables["optics"]["Voltage"] == [200]
    assert np.array_equal(converted("c.star"), IMAGES[2::-1])


@pytest.mark.parametrize("extension", ["h5", "mrcs", "spi", "tif"])
def test_one_note_says_what_was_dropped(extension):
    note = dropped(f"convert a.star b.{extension}")
    assert all(word in note for word in (f"b.{extension}", "poses", "CTFs", "rlnAngleTilt"))


def test_star_to_star_keeps_every_column_and_needs_only_its_new_stack():
    Path("new #1").mkdir()
    assert "dropped" not in run("convert a.star --images 1:3 -o", "new #1/b.star").stderr
    Path("a.mrcs").unlink()
    assert np.array_equal(converted("new #1/b.star"), IMAGES[2:0:-1])
    particles = read_star("new #1/b.star")["particles"]
    assert particles.pop("ImageName") == [f"00000{n}@new #1/b_images.mrcs" for n in (1, 2)]
    assert {label: list(cells) for label, cells in particles.items()} == {
        label: cells[1:3] for label, cells in PARTICLES.items() if label != "ImageName"
    }


def test_a_list_names_its_own_stack():
    assert "b_images.hdf" in run("convert a.star b.lst").stderr
    assert [record[:2] for record in read_lst("b.lst")] == [(n, "b_images.hdf") for n in range(4)]
    assert all("ctf" in header for header in read_eman("b_images.hdf")[1])


def test_a_stack_beside_a_list_is_replaced_only_with_it():
    write_mrc("a.mrcs", noise(2, 4, 4))
    run("convert a.mrcs b.star")
    run("convert a.mrcs b.star")
    Path("b.star").unlink()
    fail("convert a.mrcs b.star", "b_images.mrcs", "in the way")


def test_what_star_cannot_hold_of_some_images_is_dropped():
    Path("m.csv").write_text("image,alpha,tx,ty,mirror\n0,10,1,2,0\n1,20,3,4,1\n")
    run("select m.csv --particles a.mrcs -o m.lst")
    assert "mirrored" in dropped("convert m.lst b.star")
    assert "AnglePsi" not in read_star("b.star")["particles"]
    assert "CTFs" in dropped("convert a.star a.mrcs -o c.star")
    assert "DefocusU" not in read_star("c.star")["particles"]


def test_pixel_sizes_that_differ():
    write_mrc("coarse.mrcs", IMAGES, pixel_size=3)
    assert "pixel sizes" in dropped("convert a.mrcs coarse.mrcs -o b.tif")
    assert not dropped("convert a.mrcs coarse.mrcs -o b.spi")
    assert not dropped("convert b.spi b.star")
    assert list(read_star("b.star")["optics"]["ImagePixelSize"]) == [1.5, 3]


def test_several_inputs_need_the_output_flag():
    write_mrc("b.mrcs", -IMAGES, pixel_size=1.5)
    write_mrc("c.mrcs", IMAGES)
    fail("convert a.mrcs b.mrcs c.mrcs", "-o", status=2)
    fail("convert a.mrcs", "OUT", status=2)
    run("convert a.mrcs b.mrcs -o c.mrcs")
    assert np.array_equal(converted("c.mrcs"), np.concatenate([IMAGES, -IMAGES]))


def test_a_list_and_its_stack_appear_together_or_not_at_all():
    Path("b_images.mrcs").mkdir()
    fail("convert a.mrcs b.star", "b_images.mrcs")
