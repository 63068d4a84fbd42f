"""Nothing of the user's is lost: what is replaced, what is refused, and what a replaced file keeps."""

import fcntl
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import command, fail, folder_contents, noise, read_images, run, write_eman, write_mrc, write_star

IMAGES = noise(6, 16, 16)
FORMATS = ["mrcs", "hdf", "h5", "spi", "tif", "star", "lst"]
SIMULATE = "simulate out --count 4 --box 16 --views 2"
CLASSIFY = "classify a.star -k 2 --iterations 1 -o out"
LOCK = Path(".imgcache-project.h5.lock")


@pytest.fixture(autouse=True)
def _files(_in_fresh_folder):
    write_mrc("a.mrcs", IMAGES, pixel_size=2)
    write_star("a.star", particles={"ImageName": [f"{number}@a.mrcs" for number in range(1, 7)]})
    with h5py.File("project.h5", "w") as file:
        file["raw"], file["notes"] = -IMAGES, "mine"
    Path("out").mkdir()


def refused(line, *words):
    """Before the work, which starts by naming the device."""
    assert fail(line, *words, "--force").stderr.count("\n") == 1


def assert_project_holds(**datasets):
    with h5py.File("project.h5") as file:
        assert file["notes"][()] == b"mine"
        for name, expected in {"raw": -IMAGES, **datasets}.items():
            assert np.array_equal(file[name], expected)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def start(line):
    return subprocess.Popen(
        command(line),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize("flags", ["-o", "", "--force -o", "--in-place -o"])
def test_an_hdf5_file_keeps_its_other_datasets(flags):
    run(f"convert a.mrcs {flags} project.h5")
    assert_project_holds(images=IMAGES)
    run(f"convert a.mrcs --images 2: {flags} project.h5")
    assert_project_holds(images=IMAGES[2:])


def test_an_input_gains_images_only_if_its_dataset_was_named():
    fail("convert project.h5 -o project.h5", "is an input")
    run("convert project.h5:/raw -o project.h5")
    assert_project_holds(images=-IMAGES)
    fail("convert project.h5:/images -o project.h5 --force", "is an input")


def test_a_rerun_leaves_no_trace_of_the_earlier_images_but_keeps_attributes():
    run("convert a.mrcs -o r.h5 --images :2")
    Path("r.h5").rename("fresh.h5")
    run("convert a.mrcs -o r.h5")
    run("convert a.mrcs -o r.h5 --images :2")
    assert Path("r.h5").read_bytes() == Path("fresh.h5").read_bytes()
    with h5py.File("r.h5", "r+") as file:
        file.attrs["sample"] = 7
    run("convert a.mrcs -o r.h5")
    with h5py.File("r.h5") as file:
        assert file.attrs["sample"] == 7


@pytest.mark.parametrize("way", ["", "--in-place"])
def test_a_dataset_is_replaced_by_its_own_subcommand_or_by_force(way):
    line = f"convert a.mrcs -o project.h5:/raw {way}"
    refused(line, "project.h5", "/raw")
    run(line + " --force")
    run(line + " --images 1:")
    assert_project_holds(raw=IMAGES[1:])
    refused(f"footprint a.mrcs -o project.h5:/raw {way}", "/raw", "convert wrote it")


def test_the_default_dataset_may_be_the_users_too():
    with h5py.File("mine.h5", "w") as file:
        file["images"] = -IMAGES
    refused("convert a.mrcs -o mine.h5", "mine.h5", "/images")


def test_eman_images_and_other_datasets_do_not_displace_each_other():
    shutil.copy("project.h5", "project.hdf")
    write_eman("more.hdf", IMAGES)
    shutil.copy("more.hdf", "eman.h5")
    with h5py.File("more.hdf", "r+") as file:
        file["MDF/notes"] = "mine"
    for name in ("project.hdf", "more.hdf"):
        refused(f"convert a.mrcs -o {name}", name, "more than EMAN images")
        run(f"convert a.mrcs -o {name} --force")
    fail("convert a.mrcs -o eman.h5", "eman.h5", "holds EMAN images")


@pytest.mark.parametrize("extension", FORMATS)
def test_a_whole_file_that_an_option_names_is_replaced(extension):
    name = Path(f"b.{extension}")
    write_eman(name, -IMAGES) if extension == "hdf" else name.write_text("earlier")
    run(f"convert a.mrcs -o {name}")
    run(f"convert {name} -o back.mrcs")
    assert np.array_equal(read_images("back.mrcs"), IMAGES)


@pytest.mark.parametrize("extension", FORMATS)
def test_the_second_argument_of_convert_is_replaced_only_if_convert_wrote_it(extension):
    name = Path(f"b.{extension}")
    line = f"convert a.star {name}"
    shutil.copy("a.mrcs", name)
    refused(line, str(name))
    run(line + " --force")
    once = folder_contents()
    run(line + " --images :1")
    run(line)
    assert folder_contents() == once

    name.unlink()
    run(f"{'align a.mrcs' if extension in ('star', 'lst') else 'ccf'} a.mrcs -o {name}")
    refused(line, str(name), "wrote it, not convert")


def test_what_was_derived_from_our_files_is_not_ours():
    run("convert a.star b.star")
    run("select b.star -o selected.star")
    run("align b.star a.mrcs -o aligned.star")
    assert Path("aligned.star").read_text().count("Written by") == 1
    run("convert a.mrcs labelled.mrcs")
    shutil.copy("labelled.mrcs", "released.mrcs")
    for name, offset, change in (("labelled.mrcs", 220, b"\2"), ("released.mrcs", 224 + 19, bytes(20))):
        with Path(name).open("r+b") as file:
            file.seek(offset)
            file.write(change)
    for name in ("selected.star", "aligned.star", "labelled.mrcs", "released.mrcs"):
        refused(f"convert a.mrcs {name}", name)


@pytest.mark.parametrize(
    ("line", "name"),
    [(SIMULATE, name) for name in ("particles.mrcs", "references.mrcs", "truth.csv")]
    + [
        (CLASSIFY, name)
        for name in (
            "classes.mrcs",
            "classes.csv",
            "poses.csv",
            "particles.star",
            "selected.star",
            "model.star",
            "run_data.star",
        )
    ]
    + [
        (CLASSIFY, "classify.checkpoint"),
        ("align a.mrcs a.mrcs -o out/p.csv", "p.csv.checkpoint"),
        ("align a.mrcs a.mrcs -o p.csv --averages out/m.mrcs", "m.counts.csv"),
        ("convert a.mrcs -o out/b.star", "b_images.mrcs"),
        ("convert a.mrcs -o out/b.lst", "b_images.hdf"),
    ],
)
def test_files_in_a_folder_or_beside_an_output(line, name):
    run(line)
    run(line)
    shutil.copy("a.star" if name.endswith(".star") else "a.mrcs", Path("out", name))
    refused(line, name)
    run(line + " --force")


@pytest.mark.parametrize(
    ("line", "name", "header"),
    [
        (SIMULATE, "truth.csv", "image,reference"),
        (SIMULATE, "truth.csv", "image,reference,alpha,tx,ty,mirror,score,status"),
        (CLASSIFY, "poses.csv", "image,reference,alpha,tx,ty,mirror,score,status,file,index,verdict"),
        (CLASSIFY, "classes.csv", "class,size,resolution,units"),
    ],
)
def test_a_table_with_other_columns_is_the_users(line, name, header):
    Path("out", name).write_text(header + "\n")
    refused(line, name, "other columns")


def test_links_lead_to_the_file_that_is_judged():
    Path("out/particles.mrcs").symlink_to("../a.mrcs")
    refused(SIMULATE, "particles.mrcs")
    Path("out/particles.mrcs").unlink()
    os.link("a.mrcs", "out/particles.mrcs")
    refused(SIMULATE, "particles.mrcs")
    run(SIMULATE + " --force")
    assert np.array_equal(read_images("a.mrcs"), IMAGES)


@pytest.mark.parametrize("name", ["classes.mrcs", "poses.csv"])
def test_a_file_that_appears_during_the_work_is_kept(name):
    write_mrc("many.mrcs", noise(2000, 16, 16))
    with start("classify many.mrcs -k 4 --iterations 2 --threads 1 -o out") as job:
        assert job.stderr
        assert job.stderr.readline().startswith("device: ")  # the outputs are open by now
        job.send_signal(signal.SIGSTOP)
        Path("mine").write_text("mine")
        Path("mine").replace(Path("out", name))
        job.send_signal(signal.SIGCONT)
        assert name in job.stderr.read()
    assert Path("out", name).read_text() == "mine"
    assert job.returncode == 1


@pytest.mark.parametrize("wanted", [0o600, 0o664])
def test_every_replaced_file_keeps_its_mode_and_group(wanted):
    lines = [f"convert a.mrcs b.{extension}" for extension in FORMATS] + [
        "convert a.mrcs project.h5",
        "align a.mrcs a.mrcs -o p.csv --averages m.mrcs --report r.html --stats s.json",
        "show a.mrcs -o a.png",
        CLASSIFY,
    ]
    for line in lines:
        run(line)
    group = 12345 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    for path in folder_contents():
        os.chown(path, -1, group)
        path.chmod(wanted)
    for line in lines:
        run(line)
    assert {(mode(path), path.stat().st_gid) for path in folder_contents()} == {(wanted, group)}


@pytest.mark.parametrize("age", ["new", "old"])
def test_an_empty_lock_holds_up_nobody(age):
    LOCK.touch()
    if age == "old":
        os.utime(LOCK, (0, 0))
    run("convert a.mrcs project.h5:/new")
    assert_project_holds(new=IMAGES)
    assert not LOCK.exists()


@pytest.mark.parametrize("interrupted", [True, False])
def test_a_wait_for_a_live_lock_is_told_and_can_be_interrupted(interrupted):
    before = Path("project.h5").read_bytes()
    with LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with start("convert a.mrcs project.h5:/new -q") as job:
            assert job.stderr
            told = job.stderr.readline()
            assert "waiting" in told
            assert LOCK.name in told
            job.send_signal(signal.SIGINT) if interrupted else lock.close()
            assert job.wait(60) == (-signal.SIGINT if interrupted else 0)
    assert (Path("project.h5").read_bytes() == before) == interrupted
