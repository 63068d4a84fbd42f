"""Damaged files, limits on the process, interrupts at any point, and control characters in names."""

import json
import os
import random
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from support import command, fail, folder_contents, noise, run, write_eman, write_mrc

CONTROLS = "\x1b[2J\x07\r\x7f\x9b\u202e"
SHOWN = r"\x1b[2J\x07\x0d\x7f\u009b\u202e"


def limit(which, value):
    return lambda: resource.setrlimit(which, (value, value))


def damage(path, change):
    data = bytearray(Path(path).read_bytes())
    change(data)
    Path(path).write_bytes(data)


def write_with_text(path):
    write_eman(path, noise(2, 16, 16))
    with h5py.File(path, "a") as file:
        file["MDF/images/0"].attrs["EMAN.source_path"] = "micrograph"


def test_an_attribute_that_cannot_be_decoded_is_an_ordinary_error():
    def spoil_version(data):
        data[data.index(b"EMAN.ny") - 8] = 9

    write_eman("bad.hdf", noise(2, 16, 16))
    damage("bad.hdf", spoil_version)
    assert "crashed" not in fail("info bad.hdf", "bad.hdf").stderr


@pytest.mark.parametrize("line", ["info bad.hdf", "classify good.mrcs bad.hdf -k 2 -o new/classes"])
def test_a_file_that_crashes_hdf5_is_named(line):
    def lengthen_text(data):
        start = data.index(b"GCOL")
        struct.pack_into("<Q", data, start + 24, 1 << 40)

    write_mrc("good.mrcs", noise(4, 16, 16))
    write_with_text("bad.hdf")
    damage("bad.hdf", lengthen_text)
    fail(line, "bad.hdf")
    assert not Path("new").exists()


def test_a_file_that_makes_hdf5_loop_is_named():
    def empty_the_heap(data):
        start = data.index(b"GCOL")
        data[start + 16 : start + 32] = bytes(16)

    write_with_text("bad.hdf")
    damage("bad.hdf", empty_the_heap)
    fail("convert bad.hdf -o out.hdf", "bad.hdf")


@pytest.mark.parametrize("name", ["bad.hdf", "bad.h5", "bad.tif"])
def test_flipped_bits_give_a_result_or_the_files_name(name):
    images = noise(3, 4, 4)
    if name == "bad.hdf":
        write_eman(name, images)
    elif name == "bad.h5":
        with h5py.File(name, "w") as file:
            file.create_dataset("images", data=images, chunks=(1, 2, 4), fletcher32=True)
            file["images"].attrs["pixel_size"] = 2.0
    else:
        tifffile.imwrite(name, images, photometric="minisblack", compression="zlib")
    sound = Path(name).read_bytes()
    used = np.flatnonzero(np.convolve(np.frombuffer(sound, "u1") > 0, [1, 1, 1], "same"))
    dice = random.Random(1)
    for _ in range(int(os.environ.get("IMGCACHE_FLIPS", 40))):
        place, bit = dice.choice(used), dice.randrange(8)
        Path(name).write_bytes(sound[:place] + bytes([sound[place] ^ 1 << bit]) + sound[place + 1 :])
        result = subprocess.run(
            command(f"convert {name} -o out.mrcs"), capture_output=True, text=True, timeout=600
        )
        if result.returncode == 0:
            Path("out.mrcs").unlink()
        else:
            assert (result.returncode, name in result.stderr) == (1, True), (place, bit, result.stderr)
        assert list(Path().iterdir()) == [Path(name)]


@pytest.mark.parametrize(
    "line",
    ["info a.hdf", "ccf a.hdf -o out.mrcs", "align a.hdf a.hdf -o out.csv", "classify a.hdf -k 2 -o out"],
)
@pytest.mark.parametrize("which", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_a_limit_on_memory_gives_the_result_or_says_so(line, which):
    write_eman("a.hdf", noise(8, 32, 32))
    for kibibytes in (100_000, 150_000, 200_000, 250_000, 350_000, 1_000_000):
        result = subprocess.run(
            command(line),
            capture_output=True,
            text=True,
            timeout=600,
            preexec_fn=limit(which, kibibytes << 10),
        )
        if result.returncode == 127 and "shared libraries" in result.stderr:
            continue
        assert result.returncode == 0 or (
            result.returncode == 1 and "memory is short" in result.stderr
        ), result
    assert result.returncode == 0, result.stderr


def test_the_default_budgets_fit_the_limit():
    write_mrc("a.mrcs", noise(8, 32, 32))
    run("ccf a.mrcs -o out.mrcs --stats s.json", preexec_fn=limit(resource.RLIMIT_AS, 1 << 30))
    stats = json.loads(Path("s.json").read_text())
    assert stats["gpu_memory"] + stats["host_memory"] < 0.6 * (1 << 30)


def test_a_job_goes_on_where_no_thread_can_start():
    def limit_both():
        limit(resource.RLIMIT_AS, 4 << 30)()
        limit(resource.RLIMIT_STACK, 8 << 30)()  # each thread's stack is as large

    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the limit on stacks cannot be raised")
    write_mrc("a.mrcs", noise(40, 32, 32))
    run("align a.mrcs a.mrcs -o out.csv --threads 4", preexec_fn=limit_both)
    fail("ccf a.mrcs -o out.mrcs", "cannot start a thread", preexec_fn=limit_both)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_job_that_never_reaches_a_safe_point(stop):
    """Its table goes to a pipe that nobody reads."""
    write_mrc("a.mrcs", noise(200, 8, 8))
    before = folder_contents()
    with subprocess.Popen(
        command("ccf a.mrcs a.mrcs --peaks /dev/stdout --stats s.json"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
        pipesize=4096,
    ) as process:
        assert process.stdout
        assert process.stderr
        assert os.read(process.stdout.fileno(), 1)
        process.send_signal(stop)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode == -stop
    assert folder_contents() == before


def test_a_job_that_is_ended_at_once_leaves_no_new_folder():
    """It waits for a reader of its --stats pipe."""
    os.mkfifo("pipe")
    with subprocess.Popen(
        command("simulate new/folder --count 4 --stats pipe"), stderr=subprocess.PIPE
    ) as process:
        while not Path("new/folder").exists():
            assert process.poll() is None
            time.sleep(0.001)
        process.terminate()
        assert b"nothing was written" in process.communicate()[1]
    assert list(Path().iterdir()) == [Path("pipe")]


def test_a_table_on_a_terminal_shows_control_characters_as_text():
    for name in ("a.mrcs", "b\x1b.mrcs"):
        write_mrc(name, noise(1, 8, 8))
    screen, terminal = os.openpty()
    subprocess.run(
        command("ccf a.mrcs", "b\x1b.mrcs", "a.mrcs", "--peaks", "/dev/stdout"), stdout=terminal, check=True
    )
    text = b""
    while text.count(b"\n") < 3:
        text += os.read(screen, 4096)
    assert rb"b\x1b.mrcs" in text


def test_control_characters_in_names_are_shown_as_text():
    with h5py.File("a.h5", "w") as file:
        file[f"one{CONTROLS}"] = file["two"] = noise(2, 8, 8)
    Path("a.star").write_text("data_\nloop_\n_rlnImageName\n1@gone\x1b[2J\x9b.mrcs\n")
    assert SHOWN in run("info a.h5").stdout
    assert SHOWN in fail("convert a.h5 -o out.mrcs").stderr
    assert SHOWN in run("info", f"absent{CONTROLS}.mrcs", status=1).stderr
    assert r"gone\x1b[2J\u009b.mrcs" in fail("convert a.star -o out.mrcs").stderr
    text = run("info a.h5 --json").stdout
    assert text.strip().isprintable()
    assert json.loads(text)["datasets"][0]["name"] == f"/one{CONTROLS}"
