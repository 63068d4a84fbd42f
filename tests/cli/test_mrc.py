"""MRC files as people have them, gzipped too, and as we write them."""

import gzip
import io
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from image_files import converted, info, refuse_cheaply
from support import fail, noise, read_images, run, write_mrc, write_star

IMAGES = noise(5, 22, 31)
NX, NZ, MODE, MZ, DMAX, ISPG, NSYMBT, NVERSION, ORIGIN = 0, 2, 3, 9, 20, 22, 23, 27, 49


def patch(path, words):
    with Path(path).open("r+b") as file:
        for word, value in words.items():
            file.seek(4 * word)
            file.write(np.array(value, "<f4" if isinstance(value, float) else "<i4").tobytes())


def notes(line):
    return [text for text in run(line).stderr.splitlines() if text.startswith("note: ")]


@pytest.mark.parametrize(
    ("name", "shape", "ispg", "mz", "volume"),
    [
        ("a.mrc", (6, 6, 6), 1, 6, True),
        ("a.mrc", (6, 6, 6), 0, 6, True),
        ("a.mrc", (6, 6, 6), 0, 1, False),
        ("a.mrc", (4, 6, 6), 1, 4, False),
        ("a.mrc", (4, 6, 6), 0, 4, False),
        ("a.mrc", (4, 6, 6), 19, 4, True),
        ("a.mrc", (4, 5, 6), 1, 4, True),
        ("a.MAP", (4, 6, 6), 0, 1, True),
        ("a.st", (6, 6, 6), 1, 6, False),
    ],
)
def test_the_likelier_of_stack_and_volume_is_told_with_its_override(name, shape, ispg, mz, volume):
    images = noise(*shape)
    write_mrc(name, images)
    patch(name, {ISPG: ispg, MZ: mz})
    flag = "--stack" if volume else "--volume"
    (note,) = notes(f"info {name}")
    assert flag in note
    assert np.array_equal(converted(name), images[None] if volume else images)
    assert np.array_equal(converted(name, flag), images if volume else images[None])
    assert not notes(f"info {name} {flag}")


def test_a_stack_of_volumes_gives_its_sections_only_on_request():
    sections = noise(6, 4, 5)
    write_mrc("a.mrcs", sections)
    patch("a.mrcs", {ISPG: 401, MZ: 3})
    Path("a.lst").write_text("#LST\n1\ta.mrcs\n")
    assert np.array_equal(converted("a.mrcs"), sections.reshape(2, 3, 4, 5))
    assert np.array_equal(converted("a.lst"), sections[None, 3:])
    assert np.array_equal(converted("a.mrcs", "--stack"), sections)


def test_a_mrcs_file_and_a_listed_file_are_stacks():
    for name in ("a.MRCS", "a.mrc"):
        write_mrc(name, noise(6, 6, 6))
        patch(name, {ISPG: 1, MZ: 6})
    Path("a.lst").write_text("#LST\n5\ta.mrc\n")
    assert info("a.MRCS")["count"] == 6
    assert not notes("info a.MRCS")
    assert np.array_equal(converted("a.lst"), noise(6, 6, 6)[5:])
    for name, expected in (("1@a.mrc", noise(6, 6, 6)[:1]), ("a.mrc", noise(1, 6, 6, 6))):
        write_star("a.star", particles={"ImageName": [name]})
        assert np.array_equal(converted("a.star"), expected)


@pytest.mark.parametrize(
    ("words", "signed"), [({}, True), ({NVERSION: 0}, False), ({DMAX: 200.0}, False)], ids=str
)
def test_the_likelier_sign_of_bytes_is_told_with_its_override(words, signed):
    stored = np.array([[[1, 200]]], "u1")
    write_mrc("a.mrc", stored)
    patch("a.mrc", {MODE: 0, **words})
    Path("a.mrc").write_bytes(Path("a.mrc").read_bytes()[:1024] + stored.tobytes())
    readings = {"signed": stored.view("i1"), "unsigned": stored}
    likelier, other = ("signed", "unsigned") if signed else ("unsigned", "signed")
    (note,) = notes("info a.mrc")
    assert f"--bytes {other}" in note
    assert np.array_equal(converted("a.mrc"), readings[likelier])
    assert np.array_equal(converted("a.mrc", "--bytes", other), readings[other])


@pytest.mark.parametrize("flags", ["--stack --volume", "--bytes both"])
def test_readings_that_make_no_sense(flags):
    write_mrc("a.mrc", IMAGES)
    fail(f"info a.mrc {flags}", flags.split()[0], status=2)


def test_the_origin_of_a_map_is_kept_or_said_to_be_dropped():
    write_mrc("a.mrc", IMAGES)
    patch("a.mrc", {ORIGIN: 1.5, ORIGIN + 2: -3.0})
    run("convert a.mrc b.hdf")
    run("convert b.hdf c.mrc")
    assert list(np.fromfile("c.mrc", "<f4", 256)[ORIGIN : ORIGIN + 3]) == [1.5, 0, -3]
    assert "origin_x" in run("convert a.mrc d.h5").stderr


@pytest.fixture
def plain():
    write_mrc("a.mrcs", IMAGES, pixel_size=1.5)
    return Path("a.mrcs").read_bytes()


@pytest.mark.parametrize("cuts", [[], [100], [1024, 1024, 5000]])
@pytest.mark.parametrize("padding", [0, 77])
def test_gzip_of_any_number_of_members(plain, cuts, padding):
    members = [gzip.compress(plain[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    Path("packed").write_bytes(b"".join(members) + bytes(padding))
    assert info("packed") == info("a.mrcs")
    assert np.array_equal(converted("packed", "--images", "1:"), IMAGES[1:])


def test_gzip_is_inflated_only_for_pixels_and_leaves_nothing(plain):
    Path("a.map.gz").write_bytes(gzip.compress(plain))
    absent = {"env": {**os.environ, "TMPDIR": "absent"}}
    assert '"nz":5' in run("info a.map.gz --json", **absent).stdout
    fail("convert a.map.gz b.h5 --stack", "a.map.gz", "absent", "TMPDIR", **absent)
    Path("scratch").mkdir()
    run("convert a.map.gz b.h5", env={**os.environ, "TMPDIR": "scratch"})
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize("name", ["b.h5", "b.star"])
def test_other_gzipped_formats_are_to_be_unpacked(plain, name):
    run(f"convert a.mrcs {name}")
    Path("b.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    fail("info b.gz", "b.gz", "gunzip")


def test_a_damaged_gzip_stream_gives_no_pixels(plain):
    packed = bytearray(gzip.compress(plain, compresslevel=0))
    for length in (5, 300, len(packed) // 2):
        Path("cut.gz").write_bytes(packed[:length])
        fail("info cut.gz", "cut.gz", "truncated")
    Path("cut.gz").write_bytes(packed[:-2])
    fail("convert cut.gz b.h5", "cut.gz", "truncated")
    packed[2000] ^= 1  # in the first image, which only the checksum at the end can show
    Path("flipped.gz").write_bytes(packed)
    fail("convert flipped.gz b.h5 --images :1", "flipped.gz", "damaged gzip")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("words", [{NZ: 6}, {NZ: 2**31 - 1}, {NX: 2**31 - 1, NZ: 2**31 - 1}, {NSYMBT: 2**30}])
def test_a_header_that_claims_too_much(plain, pack, words):
    patch("a.mrcs", words)
    Path("a.mrcs").write_bytes(pack(Path("a.mrcs").read_bytes()))
    refuse_cheaply("a.mrcs", "truncated")


@pytest.mark.parametrize("words", [{NX: 2**24 + 1}, {NSYMBT: 2**30 + 4}])
def test_a_header_beyond_the_limits(words):
    write_mrc("a.mrcs", noise(1, 1, 1))
    patch("a.mrcs", words)
    os.truncate("a.mrcs", 2**31)
    refuse_cheaply("a.mrcs", "limit")


@pytest.mark.parametrize("count", [65537, 1048577])
def test_many_images(count):
    images = np.arange(2 * count, dtype="f4").reshape(count, 1, 2)
    write_mrc("a.mrcs", images)
    run("convert a.mrcs b.mrcs")
    assert np.array_equal(read_images("b.mrcs"), images)


def test_beyond_four_gibibytes():
    last = noise(1, 64, 64)
    write_mrc("a.mrcs", last)
    patch("a.mrcs", {NZ: 600000})
    with Path("a.mrcs").open("r+b") as file:
        file.seek(1024 + 599999 * last.nbytes)
        file.write(last.tobytes())
    assert np.array_equal(converted("a.mrcs", "--images", "599999:"), last)


@pytest.mark.parametrize(
    ("images", "flags"),
    [
        (images, flags)
        for images in (
            IMAGES,
            IMAGES[:1],
            IMAGES[:1, :1],
            IMAGES[None],
            noise(3, 4, 5, 6),
            noise(9, 128, 128) * 100,
            np.full((3, 50, 70), 1000.1, "f4"),
            np.where(IMAGES > 2, np.nan, IMAGES),
            np.where(IMAGES > 2, np.inf, IMAGES),
        )
        for flags in ("", "--float16")
    ]
    + [(IMAGES * 1e30, "")],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_mrcfile_accepts_our_output(images, flags):
    mrcfile = pytest.importorskip("mrcfile")
    with h5py.File("a.h5", "w") as file:
        file["images"] = images
    run(f"convert a.h5 b.mrc {flags}")
    complaints = io.StringIO()
    assert mrcfile.validate("b.mrc", complaints), complaints.getvalue()
    expected = images.astype("f2" if flags else "f4")
    assert np.array_equal(mrcfile.read("b.mrc").squeeze(), expected.squeeze(), equal_nan=True)
    assert np.array_equal(converted("b.mrc"), expected, equal_nan=True)


def test_float16_rounds_to_nearest_even():
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves[:-1] + halves[1:]) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65519, 1e-40]])
    values = np.stack([values, -values]).astype("f4")[None]
    write_mrc("a.mrcs", values)
    run("convert a.mrcs b.mrcs --float16")
    assert read_images("b.mrcs").tobytes() == values.astype("f2").tobytes()


@pytest.mark.parametrize("name", ["b.mrcs", "b.tif"])
def test_a_value_beyond_float16_is_an_error(name):
    images = IMAGES.copy()
    images[3, 2, 1] = -65520
    write_mrc("a.mrcs", images)
    fail(f"convert a.mrcs {name} --float16", name, "image 3", "-65520", "float16")


@pytest.mark.parametrize("name", ["b.hdf", "b.spi"])
def test_a_format_without_float16_refuses_it_before_the_work(plain, name):
    assert fail(f"convert a.mrcs {name} --float16", name, "float16").stderr.count("\n") == 1
