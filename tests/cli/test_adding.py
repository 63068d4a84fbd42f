"""Adding datasets to HDF5 files, and what a kill, a full disk or a file system without locks leaves."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import command, fail, folder_contents, noise, read_table, run, write_mrc

IMAGES = noise(12, 16, 16)
both_ways = pytest.mark.parametrize("way", ["", "--in-place"])
LOCK = Path(".imgcache-r.h5.lock")


@pytest.fixture(autouse=True)
def _files(_in_fresh_folder):
    write_mrc("a.mrcs", -IMAGES, pixel_size=1.5)
    write_results()


def write_results(**options):
    with h5py.File("r.h5", "w", **options) as file:
        file.create_dataset("raw/particles", data=IMAGES, compression="gzip").attrs["note"] = "kept"
        file["link"] = h5py.SoftLink("/raw/particles")
        file["outside"] = h5py.ExternalLink("other.h5", "/")


def assert_holds(**datasets):
    with h5py.File("r.h5") as file:
        assert file["link"].attrs["note"] == "kept"
        for name, expected in {"raw/particles": IMAGES, **datasets}.items():
            assert np.array_equal(file[name], expected)


def with_fault(fault, line):
    """The command under strace, which makes a system call fail or kills at it."""
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode != 0:
        pytest.skip("strace cannot run here")
    tracing = ["-fqq", "-o", os.devnull, "-e", f"trace={fault.split(':')[0]}", "-e", f"inject={fault}"]
    return ["strace", *tracing, *command(line)]


def finish(line):
    return subprocess.run(line, capture_output=True, text=True, timeout=60)


@both_ways
@pytest.mark.parametrize(
    "options",
    [{}, {"libver": "latest"}, {"userblock_size": 1024}, {"fs_strategy": "page", "fs_persist": True}],
)
def test_adds_to_its_own_input_and_replaces_a_dataset(way, options):
    write_results(**options)
    Path("r.h5").chmod(0o640)
    before = Path("r.h5").stat()
    run(f"convert r.h5:/raw/particles r.h5:/a/b/copy {way}")
    assert (Path("r.h5").stat().st_ino == before.st_ino) == bool(way)
    assert_holds(**{"a/b/copy": IMAGES})
    run(f"convert a.mrcs r.h5:a/b/copy --float16 --images 2: {way}")
    run(f"convert r.h5:/link r.h5:/last {way}")
    assert_holds(**{"a/b/copy": -IMAGES[2:].astype("f2")}, last=IMAGES)
    assert "1.5 angstroms" in run("info r.h5:/a/b/copy").stdout
    assert Path("r.h5").stat().st_mode == before.st_mode
    assert sorted(os.listdir()) == ["a.mrcs", "r.h5"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("convert r.h5:/link r.h5:raw//particles", "is an input"),
        ("convert r.h5 r.h5:/raw/particles --in-place", "is an input"),
        ("convert r.h5 r.h5", "is an input"),
        ("convert a.mrcs r.h5:/raw", "is a group"),
        ("convert a.mrcs r.h5:/link", "is a link"),
        ("convert a.mrcs r.h5:/raw/particles/below", "not a group"),
        ("convert a.mrcs r.h5:/outside/new", "not a group of this file"),
        ("convert a.mrcs r.h5:", "name is missing"),
        ("convert a.mrcs text.h5:/new", "not an HDF5 file"),
        ("convert a.mrcs cut.h5:/new", "truncated"),
    ],
)
def test_what_cannot_be_added_fails_before_the_work(line, cause):
    h5py.File("other.h5", "w").close()
    Path("text.h5").write_text("earlier")
    Path("cut.h5").write_bytes(Path("r.h5").read_bytes()[:3000])
    assert fail(line, ".h5", cause).stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["r.h5", "new.h5"])
def test_two_outputs_may_share_a_file(name):
    run("align a.mrcs a.mrcs -o p.csv --aligned one.h5 --averages two.h5")
    line = f"align a.mrcs a.mrcs -o p.csv --aligned {name}:/one --averages {name}"
    run(f"{line}:/two")
    for dataset in ("one", "two"):
        with h5py.File(name) as file, h5py.File(f"{dataset}.h5") as alone:
            assert np.array_equal(file[dataset], alone["images"])
    for clash in (":one", ":/one/below"):
        fail(line + clash, "two outputs", status=2)
    fail(line.replace(":/one", ":/images"), "two outputs", status=2)


@pytest.mark.parametrize("case", ["to the input", "new file", "in place", "no locks"])
def test_jobs_add_at_once(case):
    if case == "new file":
        Path("r.h5").unlink()
    images, source = (IMAGES, "r.h5:/link") if case in ("to the input", "no locks") else (-IMAGES, "a.mrcs")
    lines = [f"convert {source} r.h5:/jobs/{job} --images {job}:" for job in range(8)]
    if case == "in place":
        lines[::2] = [f"{line} --in-place" for line in lines[::2]]
    lines = [
        with_fault("flock:error=ENOLCK", line) if case == "no locks" else command(line) for line in lines
    ]
    for process in [subprocess.Popen(line, stderr=subprocess.PIPE) for line in lines]:
        messages = process.communicate(timeout=60)[1]
        assert process.returncode == 0, messages
    with h5py.File("r.h5") as file:
        for job in range(8):
            assert np.array_equal(file[f"jobs/{job}"], images[job:])
    assert sorted(os.listdir()) == ["a.mrcs", "r.h5"]


@both_ways
def test_a_full_disk_leaves_the_file_as_it_was(way):
    room = Path("r.h5").stat().st_size + 5000  # enough for the new dataset alone
    line = f"convert a.mrcs r.h5:/new {way}"
    fail(
        line,
        "r.h5",
        "cannot write",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )


@pytest.mark.parametrize(("way", "call"), [("", "copy_file_range"), ("", "fsync"), ("--in-place", "fsync")])
def test_a_killed_job_loses_nothing_and_holds_up_no_other(way, call):
    assert finish(with_fault(f"{call}:signal=KILL", f"convert a.mrcs r.h5:/new {way}")).returncode != 0
    assert_holds()
    assert LOCK.exists()
    run("convert a.mrcs r.h5:/new")
    assert_holds(new=-IMAGES)
    assert not LOCK.exists()


def test_an_old_lock_is_taken_over_only_where_that_is_safe():
    LOCK.write_text("another host")
    os.utime(LOCK, (0, 0))
    result = finish(with_fault("flock:error=ENOLCK", "convert a.mrcs r.h5:/new"))
    assert result.returncode == 1
    assert LOCK.name in result.stderr
    run("convert a.mrcs r.h5:/new")
    assert_holds(new=-IMAGES)


def test_a_file_system_that_cannot_copy():
    assert finish(with_fault("copy_file_range:error=EXDEV", "convert a.mrcs r.h5:/new")).returncode == 0
    assert_holds(new=-IMAGES)


@pytest.mark.parametrize("fault", ["fsync:signal=KILL", "fsync:error=EIO", "linkat:error=ENOSPC"])
@pytest.mark.parametrize(
    "line",
    [f"convert a.mrcs -o out.{extension}" for extension in ("hdf", "h5", "mrcs")]
    + [f"align a.mrcs a.mrcs -o out.{extension}" for extension in ("csv", "star", "lst")]
    + ["info a.mrcs --stats out.json"],
)
def test_the_earlier_file_survives_a_late_fault(line, fault):
    name = line.split()[-1]
    Path(name).write_text("earlier")
    before = folder_contents()
    result = finish(with_fault(fault, line))
    assert result.returncode != 0
    assert "KILL" in fault or f"imgcache: {name}: cannot" in result.stderr
    after = folder_contents()
    assert {path: after[path] for path in after if not path.name.startswith(".imgcache-")} == before


def test_each_dataset_of_averages_has_its_own_counts():
    run("simulate . --count 6 --box 24 --views 2")
    for name, images in (("a/first", ":2"), ("second", "2:")):
        run(f"align particles.mrcs references.mrcs -o p.csv --images {images} --averages run.h5:/{name}")
    assert read_table("run.a.first.counts.csv")["count"].sum() == 2
    assert read_table("run.second.counts.csv")["count"].sum() == 4
