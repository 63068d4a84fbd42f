"""--each runs a job for each input apart."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import fail, folder_contents, noise, read_mrc, run, write_mrc

REFERENCE = noise(1, 16, 16)
PEAKS = "ccf runs/*.h5:/scan*/frames reference.mrc --each --peaks {file}:{group}/peaks"
SCANS = ["runs/a.h5:/scan2", "runs/a.h5:/scan10", "runs/é {stem}*.h5:/scan {1}"]


@pytest.fixture(autouse=True)
def _runs(_in_fresh_folder):
    """Scan i has i + 1 images, shifted by i."""
    write_mrc("reference.mrc", REFERENCE)
    Path("runs").mkdir()
    for i, scan in enumerate(SCANS):
        path, _, group = scan.partition(":")
        with h5py.File(path, "a") as file:
            file[f"{group}/frames"] = np.roll(REFERENCE, i, 2).repeat(i + 1, 0)


def results(line, **options):
    return [json.loads(text) for text in run(line, "--json", **options).stdout.splitlines()]


def shifts(scan):
    path, _, group = scan.partition(":")
    with h5py.File(path) as file:
        return list(np.round(file[f"{group}/peaks"]["dx"]))


def test_results_lie_beside_their_data(device):
    for _ in range(2):
        lines = results(PEAKS, device=device)
        assert [line.pop("seconds") > 0 for line in lines] == [True] * 3
        assert lines == [
            {"input": f"{scan}/frames", "status": "ok", "outputs": [f"{scan}/peaks"], "images": i + 1}
            | {"warnings": [], "error": None}
            for i, scan in enumerate(SCANS)
        ]
        assert [shifts(scan) for scan in SCANS] == [[0], [1, 1], [2, 2, 2]]


def test_a_dry_run_lists_the_templates_filled_in():
    before = folder_contents()
    line = "convert runs/a.h5:/scan2/frames[:1] reference.mrc --each -o {dir}/{{{stem}}}.h5:{group}/{name}"
    assert run(line, "--dry-run").stdout.splitlines() == [
        "runs/a.h5:/scan2/frames[:1] -> runs/{a}.h5:/scan2/frames",
        "reference.mrc -> ./{reference}.h5:/reference",
    ]
    assert folder_contents() == before


def test_bad_and_open_files_do_not_stop_the_others():
    Path("runs/0.h5").write_bytes(b"cut")
    with h5py.File("runs/a.h5", "a") as file:
        file["scan1/frames"] = "text"
    with h5py.File("runs/b.h5", "w") as file:
        file["scan1/frames"] = REFERENCE
        file.flush()
        lines = results(PEAKS, status=1)
    assert [line["status"] for line in lines] == ["failed", "failed", "ok", "ok", "skipped", "ok"]
    assert "not an HDF5 file" in lines[0]["error"]
    assert "real numbers" in lines[1]["error"]
    assert "open for writing" in lines[4]["warnings"][0]
    assert shifts(SCANS[2]) == [2, 2, 2]


def test_inputs_may_differ_in_shape_and_outputs_are_no_inputs():
    write_mrc("small.mrc", noise(2, 4, 6))
    for _ in range(2):
        lines = results("convert *.mrc --each -o {stem}_copy.mrc")
        assert [line["input"] for line in lines] == ["reference.mrc", "small.mrc"]
    np.testing.assert_array_equal(read_mrc("small_copy.mrc"), read_mrc("small.mrc"))


def test_clashes_are_refused_before_any_work():
    fail(
        "convert runs/*.h5:/*/frames --each -o {stem}.mrc",
        "a.mrc",
        "/scan2/frames",
        "/scan10/frames",
        status=2,
    )
    fail("convert *.mrc --each -o {path}.mrc", "{path}.mrc", "{stem}", status=2)
    write_mrc("reference_copy.mrc", REFERENCE)
    fail("convert *.mrc --each -o {stem}_copy.mrc", "reference_copy.mrc", "is an input")
    fail("convert *.mrc -o a.mrc --dry-run", "needs --each", status=2)
    fail("convert *.mrc -o a.mrc --json", "needs --each", status=2)


def test_align_and_classify():
    write_mrc("1.mrcs", noise(4, 32, 32))
    write_mrc("2.mrcs", noise(6, 32, 32, seed=1))
    run("classify ?.mrcs --each -k 2 --iterations 2 -o out/{stem}")
    run("align ?.mrcs out/1/classes.mrcs --each -o {stem}.csv")
    run("align 2.mrcs out/1/classes.mrcs -o alone.csv")
    assert Path("2.csv").read_text() == Path("alone.csv").read_text()
    assert len(Path("out/2/poses.csv").read_text().splitlines()) == 7
