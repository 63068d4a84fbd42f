"""Inputs with *, ? and **."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support import fail, noise, read_mrc, read_table, run, write_mrc


def image(value):
    return np.full((1, 4, 6), value, np.float32)


def make(*names):
    """The pixels of each are its place among the names."""
    for value, name in enumerate(names):
        path, _, dataset = name.partition(":")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if dataset:
            with h5py.File(path, "a") as file:
                file[dataset] = image(value)
        else:
            write_mrc(path, image(value))


def matched(*patterns):
    run("convert", *patterns, "-o", "found.mrcs")
    return list(read_mrc("found.mrcs").reshape(-1, 24)[:, 0])


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("a*.mrc", [0, 1, 2, 3]),
        ("a?.mrc", [0, 3]),
        ("*/b.mrc", [4, 6]),
        ("**/b.mrc", [4, 5, 6]),
        ("r2/**", [4, 5]),
        (".*.mrc", [7]),
        ("*[1].mrc", [8]),
    ],
)
def test_files_in_natural_order(pattern, values):
    make(
        "a2.mrc", "a10.mrc", "a11.mrc", "aé.mrc", "r2/b.mrc", "r2/x/b.mrc", "r10/b.mrc", ".a.mrc", "c[1].mrc"
    )
    Path("r2/x/ring").symlink_to("..")
    assert matched(pattern) == values


def test_datasets():
    make(
        "1.h5:/scan2/frames",
        "1.h5:/scan10/frames",
        "1.h5:/x/scan1/frames",
        "2.h5:/scan1/frames",
        "3.h5:/other",
    )
    Path("log.txt").write_text("no HDF5")
    with h5py.File("1.h5", "a") as file:
        file["scan2/times"] = [1.0, 2.0]
        file["scan2/same"] = h5py.SoftLink("/scan2/frames")
        file["x/ring"] = file["x"]
    assert matched("*.h5:/scan*/frames") == [0, 1, 3]
    assert matched("*:/scan1/frames") == [3]
    assert matched("1.h5:/**") == matched("1.h5:/**/frames") == [0, 1, 2]
    assert matched("1.h5:/scan2/*", "?.h5:/other") == [0, 4]
    run("convert", "*.h5:/scan*/frames[:, :2, 1:]", "-o", "part.mrcs")
    assert read_mrc("part.mrcs").shape == (3, 2, 5)


def test_an_existing_name_is_no_pattern():
    make("a*.mrc", "ab.mrc", "d?/1.mrc", "dd/2.mrc", "f.h5:/s*", "f.h5:/st")
    assert [matched(name) for name in ("a*.mrc", "d?/*.mrc", "f.h5:/s*", "*.h5:/s*")] == [[0], [2], [4], [4]]


def test_no_match_and_damage_are_errors():
    make("a.h5:/frames")
    fail("convert *.tif -o out.mrcs", "*.tif", "matches no")
    fail("convert a.h5:/scan* -o out.mrcs", "a.h5:/scan*", "matches no")
    Path("b.h5").write_bytes(b"cut")
    fail("convert *.h5:/frames -o out.mrcs", "b.h5", "not an HDF5 file")


@pytest.mark.parametrize(
    ("names", "line"),
    [
        (["1.mrc", "2.mrc"], "convert * -o all.mrc"),
        (["1.mrc", "2.mrc"], "convert *.mrc* -o all.star"),
        (["1.h5:/images", "2.h5:/images"], "convert *.h5 -o all.h5"),
        (["1.h5:/a", "1.h5:/b"], "convert 1.h5:/* -o 1.h5:/all"),
    ],
)
def test_a_second_run_does_not_read_the_first_one_s_output(names, line):
    make(*names)
    run(line)
    fail(line, "all", "is an output too", "--force")
    run(line, "--force")
    assert matched(line.split()[-1]) == [0, 1]


def test_damage_is_named_or_skipped():
    make("a.h5:/s1/frames")
    with h5py.File("a.h5", "a") as file:
        file["s2/frames"] = h5py.SoftLink("/none")
    fail("convert a.h5:/s*/frames -o out.mrcs", "a.h5", "/s2/frames")
    Path("b.h5").write_bytes(Path("a.h5").read_bytes()[:900])
    warnings = run("convert *.h5:/s*/frames -o out.mrcs --skip-bad").stderr
    assert "/s2/frames" in warnings
    assert "b.h5" in warnings
    assert read_mrc("out.mrcs").size == 24


def test_references_are_one_match():
    make("a1.mrc", "a2.mrc")
    run("ccf a*.mrc *2.mrc -o maps.mrcs")
    fail("ccf a1.mrc a*.mrc -o maps.mrcs", "a*.mrc", "has 2 matches")


def test_an_input_is_not_taken_for_an_earlier_output():
    make("1.mrc", "2.mrc")
    fail("convert *.mrc -o 2.mrc", "2.mrc", "is an input")


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_a_table_names_the_matches(devices):
    Path("in").mkdir()
    for name in ("in/9.mrcs", "in/10.mrcs", "references.mrcs"):
        write_mrc(name, noise(2, 32, 32))
    for _ in range(2):
        run("align in/* references.mrcs -o in/poses.csv --averages in/means.mrcs", device=devices)
    assert read_table("in/poses.csv")["file"] == ["in/9.mrcs"] * 2 + ["in/10.mrcs"] * 2
