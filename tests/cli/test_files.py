"""info, convert, and the safety of files."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import (
    command,
    fail,
    folder_contents,
    noise,
    read_eman,
    read_images,
    run,
    write_eman,
    write_mrc,
)

IMAGES = noise(5, 22, 31)


@pytest.fixture(autouse=True)
def _stack(_in_fresh_folder):
    write_mrc("a.mrcs", IMAGES, pixel_size=1.5)


def info(line):
    return json.loads(run(f"info {line} --json").stdout)


def test_info():
    shape = {"count": 5, "nx": 31, "ny": 22, "nz": 1}
    assert info("a.mrcs") == {**shape, "pixel_size": 1.5, "format": "mrc", "pixel_type": "float32"}
    assert info("a.mrcs --images 3:")["count"] == 2
    assert "5 shape: 31x22 pixel type: float32 pixel size: 1.5" in " ".join(run("info a.mrcs").stdout.split())


def test_info_of_a_named_dataset_without_pixel_size():
    with h5py.File("b.h5", "w") as file:
        file["one"], file["two"] = IMAGES, np.ones((2, 3, 4), "u2")
    shape = {"count": 2, "nx": 4, "ny": 3, "nz": 1}
    assert info("b.h5:/two") == {**shape, "pixel_size": None, "format": "hdf5", "pixel_type": "uint16"}
    assert "unknown" in run("info b.h5:/two").stdout


def test_volume():
    write_mrc("v.mrc", IMAGES)
    assert [info("v.mrc --volume")[key] for key in ("count", "nz")] == [1, 5]
    run("convert v.mrc v.hdf --volume")
    assert np.array_equal(read_images("v.hdf"), IMAGES[None])


@pytest.mark.parametrize("line", ["info b.mrcs", "convert b.mrcs out.h5"])
def test_what_was_assumed_about_a_file_is_told(line):
    contents = bytearray(Path("a.mrcs").read_bytes())
    contents[12] = 0  # mode 0, whose sign is ambiguous
    contents[108:112] = bytes(4)  # in a file with no version
    Path("b.mrcs").write_bytes(contents[: 1024 + IMAGES.size])
    assert "\nnote: b.mrcs: " in run(line).stderr


@pytest.mark.parametrize("extension", ["hdf", "h5", "hdf5", "mrc", "mrcs", "map", "st"])
def test_convert_there_and_back(extension, host_device):
    assert "renumbered" not in run(f"convert a.mrcs b.{extension}", device=host_device).stderr
    run(f"convert b.{extension} c.mrcs", device=host_device)
    assert np.array_equal(read_images(f"b.{extension}"), IMAGES)
    assert np.array_equal(read_images("c.mrcs"), IMAGES)
    assert info("c.mrcs")["pixel_size"] == 1.5


def test_convert_many_images_moves_nothing_to_the_device():
    images = noise(5000, 4, 4)
    write_mrc("many.mrcs", images)
    run("convert many.mrcs b.h5 --images 7: --stats stats.json", device="simulated")
    assert np.array_equal(read_images("b.h5"), images[7:])
    assert json.loads(Path("stats.json").read_text())["bytes_uploaded"] == 0


@pytest.mark.parametrize(
    ("images", "positions"), [(":", [0, 1, 2, 3, 4]), ("1:8", [1, 2, 3]), (":4", [0, 1]), ("8:", [4])]
)
def test_ranges_go_by_the_numbers_of_a_file_with_gaps(images, positions):
    numbers = [0, 3, 4, 7, 11]
    write_eman("gaps.hdf", IMAGES, numbers)
    assert "renumbered" in run(f"convert gaps.hdf b.hdf --images {images}").stderr
    pixels, headers = read_eman("b.hdf")
    assert np.array_equal(pixels, IMAGES[positions])
    assert [header["source_n"][0] for header in headers] == [numbers[at] for at in positions]
    assert info(f"gaps.hdf --images {images}")["count"] == len(positions)


def test_a_range_within_a_gap():
    write_eman("gaps.hdf", IMAGES[:2], [0, 3])
    fail("convert gaps.hdf b.hdf --images 1:3", "gaps.hdf", "gap between")


@pytest.mark.parametrize(
    "line",
    [
        "convert a.mrcs a.mrcs",
        "convert link.mrcs ./a.mrcs",
        "info a.mrcs --stats a.mrcs",
        "footprint a.mrcs -o b.h5 --stats a.mrcs",
        "ccf copy.mrcs a.mrcs -o a.mrcs",
        "ccf copy.mrcs a.mrcs --peaks a.mrcs",
        "align a.mrcs copy.mrcs -o p.csv --aligned a.mrcs",
    ],
)
def test_an_output_never_replaces_an_input(line):
    write_mrc("copy.mrcs", IMAGES)
    Path("link.mrcs").symlink_to("a.mrcs")
    fail(line, "a.mrcs")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("convert a.mrcs b.jpeg", "b.jpeg"),
        ("convert a.mrcs absent/b.h5", "absent/b.h5"),
        ("convert a.mrcs b.h5 --stats absent/s.json", "absent/s.json"),
        ("align a.mrcs a.mrcs -o p.csv --aligned absent/b.hdf", "absent/b.hdf"),
        ("simulate a.mrcs/folder", "a.mrcs/folder"),
    ],
)
def test_an_output_that_cannot_be_made_fails_before_the_work(line, name):
    assert fail(line, name).stderr.count("\n") == 1


@pytest.mark.parametrize("maps", ["m.mrcs", "m.hdf", "m.h5", "m.spi", "m.tif"])
def test_a_failed_write_keeps_the_earlier_files(maps):
    for name in (maps, "p.csv", "s.json"):
        Path(name).write_text("earlier")
    line = f"ccf a.mrcs a.mrcs -o {maps} --peaks p.csv --stats s.json"
    fail(line, maps, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file(stop):
    write_mrc("many.mrcs", noise(20000, 24, 24))
    write_mrc("some.mrcs", noise(50, 24, 24))
    Path("p.csv").write_text("earlier")
    before = folder_contents()
    line = command("align many.mrcs some.mrcs -o p.csv --aligned b.hdf --stats s.json")
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    ) as process:
        assert process.stderr
        assert process.stderr.readline().startswith(b"device: ")  # the outputs are open by now
        process.send_signal(stop)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode == -stop
    assert folder_contents() == before


@pytest.mark.parametrize("flag", ["--peaks", "--stats"])
def test_a_table_that_cannot_be_written_keeps_the_earlier_maps(flag):
    write_mrc("in.mrcs", noise(3, 16, 16))
    Path("maps.h5").write_text("earlier")
    fail(f"ccf in.mrcs in.mrcs -o maps.h5 {flag} /dev/full", "/dev/full", "No space")


@pytest.mark.parametrize("name", ["poses.h5", "poses.MRCS", "poses.tif"])
def test_a_table_does_not_take_the_name_of_another_format(name):
    write_mrc("in.mrcs", noise(3, 16, 16))
    fail(f"align in.mrcs in.mrcs -o {name}", name, "CSV", status=2)
