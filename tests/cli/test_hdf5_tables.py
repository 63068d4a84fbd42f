"""Tables as compound datasets."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from support import assert_close, fail, read_mrc, run, smooth, write_mrc

SHIFTS = [(1, 0), (2, -1), (0, 3), (-2, -2)]
REFERENCES = smooth(4, 32, 32, radius=10)
MOVED = np.array([np.roll(image, (y, x), (0, 1)) for image, (x, y) in zip(REFERENCES, SHIFTS, strict=True)])


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    write_mrc("references.mrcs", REFERENCES, 2)
    with h5py.File("run.h5", "w") as file:
        file["scan/frames"] = MOVED.astype(np.float32)


def frame(path, name):
    with h5py.File(path) as file:
        table = pd.DataFrame(file[name][()])
    for column in table.select_dtypes(object):
        table[column] = [cell.decode() for cell in table[column]]
    return table


def assert_restores(images, table):
    run("transform", images, table, "-o", "moved.mrcs")
    assert_close(read_mrc("moved.mrcs"), REFERENCES, 0.03)


@pytest.mark.parametrize("line", ["align {} references.mrcs -o", "ccf {} references.mrcs --peaks"])
def test_a_table_beside_its_images_has_the_columns_of_csv(line, device):
    line = line.format("run.h5:/scan/frames")
    run(f"{line} t.csv", device=device)
    for _ in range(2):
        run(f"{line} run.h5:/scan/table.star", device=device)
    expected = pd.read_csv("t.csv", keep_default_na=False, float_precision="round_trip")
    pd.testing.assert_frame_equal(frame("run.h5", "scan/table.star"), expected, check_exact=True)
    assert_restores("run.h5:/scan/frames", "run.h5:/scan/table.star")
    assert_restores("run.h5", "run.h5")
    assert not list(Path().glob("*.checkpoint"))


def test_an_image_without_a_result_has_nan():
    write_mrc("some.mrcs", np.array([MOVED[0], 0 * MOVED[0]]))
    run("ccf some.mrcs references.mrcs --peaks out.h5:/peaks")
    table = frame("out.h5", "peaks")
    assert list(table.reference) == [0, -1]
    assert list(table.dx.isna()) == [False, True]


def test_odd_names_stay_text_and_are_found_after_a_move():
    Path("a/deep").mkdir(parents=True)
    images = "deep/é {x}, *.h5:/scan/frames"
    shutil.copy("run.h5", "a/" + images.partition(":")[0])
    run("align", images, "../references.mrcs", "-o", "out.h5:/deep/é {y}", cwd="a")
    assert set(frame("a/out.h5", "deep/é {y}").file) == {images}
    Path("a").rename("b")
    run("select", "b/out.h5:/deep/é {y}", "-o", "all.csv")
    assert set(pd.read_csv("all.csv").file) == {f"b/{images}"}
    assert_restores(f"b/{images}", "all.csv")


def test_select_within_one_file_keeps_its_input():
    run("align run.h5:/scan/frames references.mrcs -o run.h5:/poses")
    for _ in range(2):
        run("select run.h5:/poses --classes 1,2 -o run.h5:/good")
    assert list(frame("run.h5", "good").image) == [1, 2]
    run("select run.h5:/poses --min-score 9 -o run.h5:/good")
    assert frame("run.h5", "good").empty
    fail("select run.h5:/poses -o run.h5:/poses --force", "run.h5", "is an input")


def test_a_table_replaces_nothing_else():
    line = "ccf run.h5:/scan/frames references.mrcs --peaks"
    with h5py.File("run.h5", "a") as file:
        file["notes"] = [1, 2]
    fail(f"{line} run.h5:/notes", "run.h5", "in the way")
    fail(f"{line} run.h5:/scan/frames --force", "is an input")
    fail(f"{line} run.h5:/scan --force", "is a group")
    fail(f"{line} new.h5", "new.h5:/table", status=2)
    run(f"{line} run.h5:/notes --force")
    assert len(frame("run.h5", "notes")) == 4


@pytest.mark.parametrize("text", [h5py.string_dtype(), "S8"])
def test_another_program_s_table(text):
    columns = [
        ("Image", ">u2"),
        ("alpha", "f2"),
        ("tx", "f4"),
        ("ty", "i1"),
        ("mirror", "?"),
        ("status", text),
    ]
    rows = [(i, 0, -x, -y, False, "ok") for i, (x, y) in enumerate(SHIFTS)]
    with h5py.File("theirs.h5", "w") as file:
        file.create_dataset("poses", data=np.array(rows, columns), compression="gzip")
    assert_restores("run.h5", "theirs.h5:/poses")


def test_what_is_no_table_is_refused():
    with h5py.File("bad.h5", "w") as file:
        file["nested"] = np.zeros(2, [("image", "i4"), ("shift", "f4", 2)])
        file["wrong"] = np.array(
            [(0, 0, 0, 0), (-1, 0, 0, 0)], [(n, "i4") for n in ("image", "alpha", "tx", "ty")]
        )
        file.create_dataset("vast", (2**40,), [("image", "i8")], chunks=(1024,))
    for table, words in {
        "bad.h5:/nested": ["bad.h5:/nested", "shift"],
        "bad.h5:/wrong": ["bad.h5:/wrong", "row 1", "negative"],
        "bad.h5:/vast": ["claims more rows"],
        "bad.h5:/absent": ["no table /absent", "/nested"],
        "bad.h5": ["several tables"],
        "run.h5": ["without a table"],
        "run.h5:/scan/frames": ["compound"],
        "references.mrcs:/t": ["not an HDF5 file"],
    }.items():
        fail(f"transform run.h5 {table} -o moved.mrcs", *words)
