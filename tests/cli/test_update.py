"""--update redoes just the results that are not current."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import command, folder_contents, noise, run, write_mrc

REFERENCE = noise(1, 64, 64)
PEAKS = "ccf runs/*.h5:/scan*/frames reference.mrc --each --peaks {file}:{group}/peaks"
IMAGES = 100
DATASET_BYTES = IMAGES * REFERENCE.nbytes


@pytest.fixture(autouse=True)
def _runs(_in_fresh_folder):
    write_mrc("reference.mrc", REFERENCE)
    Path("runs").mkdir()
    for name in "ab":
        with h5py.File(f"runs/{name}.h5", "w") as file:
            file["scan1/frames"] = np.roll(REFERENCE, 1, 2).repeat(IMAGES, 0)
            frames = np.roll(REFERENCE, 2, 2).repeat(IMAGES, 0)
            file.create_dataset("scan2/frames", data=frames, maxshape=(None, 64, 64), chunks=(8, 64, 64))


def redone(line=PEAKS, **options):
    lines = [json.loads(text) for text in run(line, "--update", "--json", **options).stdout.splitlines()]
    assert {line["status"] for line in lines} <= {"ok", "skipped"}
    return [
        line["input"].removeprefix("runs/").removesuffix("/frames")
        for line in lines
        if line["status"] == "ok"
    ]


def read_bytes():
    """By this process and the children that have ended."""
    return int(Path("/proc/self/io").read_text().split()[1])


def assert_idle(line=PEAKS):
    def state():
        return folder_contents(), {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    before = state()
    start = read_bytes()
    assert redone(line) == []
    assert read_bytes() - start < DATASET_BYTES / 2
    assert state() == before


@pytest.mark.parametrize(
    "line",
    [
        PEAKS,
        f"{PEAKS} --in-place",
        f"{PEAKS} --resident float16 --images 3:90",
        f"{PEAKS} --gpu-memory 1M -o {{stem}}.h5:{{group}} --matrix {{file}}.{{name}}{{group}}.csv",
        "ccf runs/*.h5:/scan*/frames runs/a.h5:/scan1/frames --each --peaks {file}:{group}/peaks --in-place",
        "process runs/*.h5:/scan*/frames --each -o {file}.{name}{group}.star --bin 2",
    ],
)
def test_only_what_has_changed_is_redone(device, line):
    for name in "ab":
        Path(f"runs/{name}.h5.frames").mkdir()
    assert len(redone(line, device=device)) == 4
    assert_idle(line)
    with h5py.File("runs/b.h5", "a") as file:
        file["scan1/frames"][50, 7, 7] += 1
        file["scan3/frames"] = file["scan1/frames"][()]
    with h5py.File("runs/a.h5", "a") as file:
        file["scan2/frames"].resize(IMAGES + 1, 0)
    assert redone(line, device=device) == ["a.h5:/scan2", "b.h5:/scan1", "b.h5:/scan3"]
    assert_idle(line)


def test_other_changes_to_a_file_redo_nothing():
    run(PEAKS)
    assert redone() == []
    with h5py.File("runs/a.h5", "a") as file:
        file["log"] = "text"
    data = Path("runs/a.h5").read_bytes()
    assert redone() == []
    assert Path("runs/a.h5").read_bytes() == data
    assert_idle()


def test_options_references_and_attributes_count():
    redone()
    assert redone(f"{PEAKS} --threads 1 --quiet --in-place") == []
    assert len(redone(f"{PEAKS} --max-shift 1")) == 4
    assert len(redone()) == 4
    write_mrc("reference.mrc", np.roll(REFERENCE, 1, 2))
    assert len(redone()) == 4
    with h5py.File("runs/a.h5", "a") as file:
        assert round(file["scan2/peaks"]["dx"][0]) == 1
        file["scan1/frames"].attrs["exposure"] = 2
        del file["scan2/peaks"]
    assert run(PEAKS, "--update", "--dry-run").stdout.count("runs/a.h5:/scan") == 4
    assert redone() == ["a.h5:/scan1", "a.h5:/scan2"]


def test_commands_that_follow_each_other_settle():
    def first(factor):
        return f"process runs/*.h5:/scan*/frames --each -o {{file}}:{{group}}/scaled --scale {factor}"

    second = "process runs/*.h5:/scan*/scaled --each -o {file}:{group}/mean --mean"
    for factor in (2, 3):
        assert len(redone(first(factor))) == len(redone(second)) == 4
        assert_idle(first(factor))
        assert_idle(second)
    with h5py.File("runs/b.h5") as file:
        np.testing.assert_allclose(file["scan1/mean"][0], 3 * file["scan1/frames"][0], rtol=1e-5)


def test_a_project_may_move_and_lose_its_records():
    redone()
    shutil.move("runs", "moved")
    for record in Path("moved").glob(".*"):
        record.write_text('{"inputs": {"a.h5": {"states": 1, "checksums": []}, "b.h5": 2}}')
    line = PEAKS.replace("runs", "moved")
    assert redone(line) == []
    assert_idle(line)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("convert reference.mrc -o out.tif", "out.tif"),
        ("show runs/a.h5:/scan1/frames -o out.png", "out.png"),
        ("footprint runs/a.h5:/*/frames -o out.h5", "out.h5"),
        ("classify runs/a.h5:/scan1/frames -k 1 --iterations 1 -o out/", "out/poses.csv"),
    ],
)
def test_without_each(line, output):
    assert redone(line)
    assert_idle(line)
    Path(output).unlink()
    assert redone(line)
    assert redone(f"{line} --images :1")


def test_a_table_of_poses_counts():
    run("ccf runs/a.h5:/scan1/frames reference.mrc --peaks runs/a.h5:/peaks")
    line = "transform runs/a.h5:/scan1/frames runs/a.h5:/peaks -o runs/a.h5:/moved"
    assert redone(line)
    assert_idle(line)
    run("ccf runs/a.h5:/scan1/frames reference.mrc --peaks runs/a.h5:/peaks --max-shift 0")
    assert redone(line)


def test_an_update_finishes_a_killed_job():
    def datasets():
        found = {}
        for path in sorted(Path("runs").glob("*.h5")):
            with h5py.File(path) as file:
                for name in (f"{scan}/{part}" for scan in file for part in file[scan]):
                    found[path.name, name] = file[name][()].tobytes(), str(dict(file[name].attrs))
        return found

    line = f"{PEAKS} -o {{file}}:{{group}}/maps"
    shutil.copytree("runs", "fresh")
    earlier = datasets()
    redone(line)
    unbroken = datasets()
    for seconds in np.arange(0.01, 0.2, 0.015):
        shutil.rmtree("runs")
        shutil.copytree("fresh", "runs")
        with subprocess.Popen(command(line, "--update", "--quiet")) as job:
            try:
                job.wait(seconds)
            except subprocess.TimeoutExpired:
                job.kill()
        assert earlier.items() <= datasets().items()
        redone(line)
        assert datasets() == unbroken
