"""Help, exit statuses and messages."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from support import command, fail, noise, read_json, run, subcommands, write_mrc

LINES = {
    "info": "info a.mrcs",
    "show": "show a.mrcs -o out.png",
    "convert": "convert a.mrcs out.h5",
    "process": "process a.mrcs --normalise -o out.h5",
    "ccf": "ccf a.mrcs a.mrcs -o out.h5",
    "ccfx": "ccfx a.mrcs a.mrcs -o out.h5",
    "footprint": "footprint a.mrcs -o out.h5",
    "align": "align a.mrcs a.mrcs -o out.csv",
    "classify": "classify a.mrcs -k 1 --iterations 1 -o out",
    "transform": "transform a.mrcs poses.csv -o out.h5",
    "simulate": "simulate out --count 3 --box 16",
    "devices": "devices",
}
READERS = [line for line in LINES.values() if "a.mrcs" in line]
WITHOUT_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def _stack(_in_fresh_folder):
    write_mrc("a.mrcs", noise(3, 24, 24))
    Path("poses.csv").write_text("image,alpha,tx,ty,mirror\n0,0,0,0,0\n1,0,0,0,0\n2,0,0,0,0\n")


def test_version():
    pattern = r"imgcache \d+\.\d+\.\d+\nCUDA: (no|[\d.]+, for .+)\nMPI: (no|[\d.]+)\nHDF5: [\d.]+\n"
    version = run("--version", device=None).stdout
    assert re.fullmatch(pattern, version)
    assert ("CUDA: no" in version) == ("built without CUDA" in run("devices").stdout)


def test_each_help_has_an_example_that_parses():
    others = "motion ctf match extract project register select bench completion"
    assert set(subcommands()) == {*LINES, *others.split()}
    for name in ["", *subcommands()]:
        help_text = run(f"{name} --help", device=None).stdout
        (example,) = re.findall(rf"Example:\s+imgcache ({name}[^>\n]*)", help_text)
        if name == "completion":
            run(example, device=None)
        else:
            # The device is looked for once all else has been parsed.
            fail(example, "no GPU", device="cuda", env=WITHOUT_GPU)


@pytest.mark.parametrize("line", [*LINES.values(), "select poses.csv -o s.csv"])
def test_quiet_tells_nothing(line):
    Path("poses.csv").write_text("image,reference,alpha,tx,ty,mirror,score\n0,0,0,0,0,0,1\n")
    assert run(f"{line} --quiet").stderr == ""


def test_quiet_keeps_warnings_and_errors():
    assert run("footprint a.mrcs absent.mrcs -o f.mrcs --skip-bad -q").stderr.startswith("warning: ")
    fail("footprint absent.mrcs -o f.mrcs -q", "absent.mrcs")


@pytest.mark.parametrize("name", LINES)
def test_common_flags(name, host_device):
    flags = "--images 1:3 --gpu-memory 64M --slots 100 --threads 2 --stats stats.json"
    flags += " --host-memory 32M --spill-dir . --policy lru"
    lines = run(f"{LINES[name]} {flags}", device=host_device).stderr.splitlines()
    stats = read_json("stats.json")
    assert lines[0] == f"device: {host_device} ({stats['device_name']})"
    assert stats["device"] == host_device
    assert {"hits", "misses", "evictions", "bytes_uploaded", "bytes_downloaded", "peak_bytes"} <= set(stats)
    assert {"host_bytes", "peak_host_bytes", "bytes_written_to_disk"} <= set(stats)
    limits = stats["gpu_memory"], stats["slots"], stats["host_memory"]
    if name in ("info", "show", "devices"):
        assert limits == (None, None, None)
    else:
        assert limits == (64 << 20, 100, 32 << 20)
    if name not in ("info", "devices"):
        assert re.fullmatch(r"2 images in [\d.]+ s, [\d.]+ images/s", lines[-1])


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("", "subcommand"),
        ("polish", "polish"),
        ("info", "FILE"),
        ("info a.mrcs --colour", "--colour"),
        ("select poses.csv b.csv -o s.csv", "b.csv"),
        ("convert a.mrcs", "OUT"),
        ("footprint a.mrcs", "--output"),
        ("ccf a.mrcs", "--peaks"),
        ("ccf a.mrcs --peaks p.csv", "REFERENCES"),
        ("ccf a.mrcs a.mrcs -o m.h5 --max-shift 3", "--max-shift"),
        ("ccf a.mrcs a.mrcs --peaks p.csv --centred", "--centred"),
        ("ccf a.mrcs a.mrcs --peaks p.csv --max-shift -1", "--max-shift"),
        ("ccfx a.mrcs -o m.h5", "REFERENCES"),
        ("ccfx a.mrcs a.mrcs -o m.h5 --rows 5:5", "--rows"),
        ("align a.mrcs a.mrcs -o p.csv --method guess", "footprint"),
        ("align a.mrcs a.mrcs -o p.csv --max-shift=-1", "--max-shift"),
        ("align a.mrcs a.mrcs -o p.csv --max-shift 1.5", "--max-shift"),
        *(
            (f"align a.mrcs a.mrcs -o p.csv --{flag}", f"--{flag.split('=')[0]}")
            for flag in (
                "top=0",
                "bin=0",
                "diameter=A",
                "diameter=9nm",
                "lowpass=0",
                "pixel-size=-1",
                "ctf=yes",
            )
        ),
        ("align a.mrcs a.mrcs -o p.csv --lowpass 20 --highpass 10", "--highpass"),
        ("align a.mrcs a.mrcs -o p.star --top 2", "CSV"),
        ("transform a.mrcs -o out.h5", "POSES"),
        *((f"select poses.csv -o s.csv --classes={bad}", "--classes") for bad in ("a", "1,", "3-1", "-1")),
        ("select poses.csv -o s.csv --no-poses", "--no-poses"),
        ("select poses.csv -o s.csv --references a.mrcs", "--references"),
        ("align a.mrcs a.mrcs -o p.csv --aligned ./p.csv", "two outputs"),
        ("align a.mrcs a.mrcs -o p.csv --stats p.csv", "two outputs"),
        ("ccf a.mrcs a.mrcs -o m.h5:/maps --peaks m.h5:/maps/peaks", "two outputs"),
        *((f"info a.mrcs --images={bad}", "--images") for bad in ("3", "2:2", "2:1", "-1:", "a:b", "0:1:2")),
        *((f"info a.mrcs --gpu-memory={bad}", "--gpu-memory") for bad in ("lots", "0", "-1G", "2X", "nan")),
        *((f"info a.mrcs --slots={bad}", "--slots") for bad in ("0", "-1", "1e3", "9" * 30)),
        *((f"info a.mrcs --device={bad}", "--device") for bad in ("tpu", "cuda:", "cuda:x", "cuda:-1")),
        *((f"info a.mrcs --host-memory={bad}", "--host-memory") for bad in ("lots", "0", "-1G")),
        ("info a.mrcs --policy fifo", "--policy"),
        ("info a.mrcs --policy fifo", "scan"),
        ("info a.mrcs --threads=-1", "--threads"),
        ("aling a.mrcs", "'aling' is not a subcommand"),
        *(
            (f"simulate out --{flag}={bad}", f"--{flag}")
            for flag, bad in [
                ("count", 0),
                ("box", 2),
                ("views", 0),
                ("snr", 0),
                ("snr", "nan"),
                ("seed", -1),
            ]
        ),
        ("simulate out --box 32 --max-shift 17", "--max-shift"),
    ],
)
def test_wrong_usage(line, word):
    result = fail(line, word, status=2, device=None, env=WITHOUT_GPU)
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("line", READERS)
@pytest.mark.parametrize("fault", ["missing", "truncated", "empty", "text"])
def test_bad_input_gives_one_line(line, fault):
    path = Path("a.mrcs")
    contents = {"truncated": path.read_bytes()[:-1], "empty": b"", "text": b"not an image\n" * 200}
    path.unlink()
    if fault in contents:
        path.write_bytes(contents[fault])
    assert fail(line, "a.mrcs").stderr.count("\n") == 1


@pytest.mark.parametrize("line", READERS)
@pytest.mark.parametrize("images", ["0:4", "3:"])
def test_range_beyond_the_file(line, images):
    fail(f"{line} --images {images}", "a.mrcs", images, "number 2")


@pytest.mark.parametrize("line", LINES.values())
def test_an_absent_gpu_is_no_reason_to_fall_back(line):
    assert fail(line, device="cuda", env=WITHOUT_GPU).stderr.count("\n") == 1


def test_devices_says_why_there_is_no_gpu():
    result = run("devices", device=None, env=WITHOUT_GPU)
    cpu, simulated, reason = result.stdout.splitlines()
    assert (cpu.split()[0], simulated.split()[0]) == ("cpu", "simulated")
    error = fail("devices", device="cuda", env=WITHOUT_GPU).stderr
    assert reason == error.strip().removeprefix("imgcache: ")
    assert result.stderr.startswith("device: cpu (")


def test_devices_says_that_a_granted_gpu_cannot_be_used():
    reason = run("devices", device=None, env=os.environ | {"CUDA_VISIBLE_DEVICES": "99"}).stdout
    assert re.search(r"given a GPU \(CUDA_VISIBLE_DEVICES=99\), but there is no GPU .*--device cpu", reason)


def test_devices_lists_the_device_in_use(device):
    result = run("devices", device=device)
    used = result.stderr.split()[1]
    assert used.startswith(device)
    assert used in [line.split()[0] for line in result.stdout.splitlines()]


def test_a_terminal_gets_a_progress_line_that_is_replaced():
    screen, terminal = os.openpty()
    subprocess.run(command(LINES["footprint"]), stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file:
        while not shown.endswith(b"images/s\r\n"):
            shown += file.read(4096)
    assert re.search(rb"3 of 3 images, [\d.]+ images/s, 0 s left\r\x1b\[K3 images in ", shown)


def test_a_log_gets_plain_lines_now_and_then():
    write_mrc("many.mrcs", noise(400, 8, 8))
    line = command("ccf many.mrcs many.mrcs --matrix /dev/stdout")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout
        os.read(process.stdout.fileno(), 1)
        time.sleep(2)  # the full pipe holds the job up until its first line is due
        _, *progress, last = process.communicate()[1].decode().split("\n")[:-1]
    assert progress
    assert all(re.fullmatch(r"\d+ of 400 images, [\d.]+ images/s, \d+ s left", text) for text in progress)
    assert last.startswith("400 images in ")
