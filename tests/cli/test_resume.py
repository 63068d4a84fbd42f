"""Checkpoints of align and classify."""

import fcntl
import os
import shutil
import signal
import struct
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, command, fail, folder_contents, noise, read_mrc, read_table, run, write_mrc

ALIGN = "align particles.mrcs references.mrcs -o poses.csv --threads 1"
CLASSIFY = "classify particles.mrcs -k 3 -o classes --threads 1"
TITLE = b"imgcache checkpoint 2\n"
FIRST_TITLE = b"imgcache checkpoint 1\n"
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


def simulate(count):
    run(f"simulate . --count {count} --box 24 --views 6 --snr 0.5")


def take_outputs(inputs):
    outputs = {path: data for path, data in folder_contents().items() if path not in inputs}
    for path in outputs:
        path.unlink()
    return outputs


def stop_once_saved(line, checkpoint, stop):
    with subprocess.Popen(
        command(line), stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not Path(checkpoint).exists():
            assert process.poll() is None, "the job ended with no checkpoint"
            time.sleep(0.001)
        process.send_signal(stop)
        message = process.communicate()[1].decode()
    assert process.returncode == -stop
    assert stop == signal.SIGKILL or f"--resume goes on from {checkpoint}" in message


def fail_at_the_end(line, device="cpu"):
    run(line + " --stats /dev/full", device=device, status=1)


def records_of(path, title=TITLE):
    data = Path(path).read_bytes()
    assert data.startswith(title)
    position, records = len(title), []
    while position < len(data):
        end = position + 8 + struct.unpack_from("<q", data, position)[0]
        assert struct.unpack_from("<I", data, end)[0] == zlib.crc32(data[position:end])
        records.append(data[position + 8 : end])
        position = end + 4
    return records


def save_records(path, records, title=TITLE):
    frames = [struct.pack("<q", len(record)) + record for record in records]
    Path(path).write_bytes(title + b"".join(frame + struct.pack("<I", zlib.crc32(frame)) for frame in frames))


@pytest.mark.parametrize("stop", SIGNALS)
@pytest.mark.parametrize(
    ("line", "count", "checkpoint"),
    [
        (ALIGN + " --top 2 --aligned aligned.mrcs --averages averages.mrcs", 1200, "poses.csv.checkpoint"),
        (CLASSIFY + " --iterations 12", 300, "classes/classify.checkpoint"),
    ],
)
def test_a_stopped_job_resumes_to_the_unbroken_result(line, count, checkpoint, stop):
    simulate(count)
    inputs = folder_contents()
    run(line)
    unbroken = take_outputs(inputs)

    stop_once_saved(line, checkpoint, stop)
    assert set(folder_contents()) == {*inputs, Path(checkpoint)}
    assert "resuming" in run(line + " --resume").stderr
    assert take_outputs(inputs) == unbroken


@pytest.mark.parametrize("output", ["poses.csv", "poses.star"])
def test_a_checkpoint_cut_anywhere_resumes(output, fast_device):
    simulate(20000 if fast_device == "cuda" else 500)  # several batches
    line = ALIGN.replace("poses.csv", output)
    checkpoint = Path(output + ".checkpoint")
    run(line, device=fast_device)
    unbroken = Path(output).read_bytes()
    fail_at_the_end(line, fast_device)
    whole = checkpoint.read_bytes()
    for length in (len(whole), len(whole) - 1, len(whole) // 2):
        checkpoint.write_bytes(whole[:length])
        assert "resuming after" in run(line + " --resume", device=fast_device).stderr
        assert Path(output).read_bytes() == unbroken
        assert not checkpoint.exists()


def test_classify_resumes_on_each_device(fast_device):
    simulate(200)
    inputs = folder_contents()
    line = CLASSIFY + " --iterations 6"
    run(line, device=fast_device)
    unbroken = take_outputs(inputs)
    fail_at_the_end(line, fast_device)
    assert "resuming at iteration" in run(line + " --resume", device=fast_device).stderr
    assert take_outputs(inputs) == unbroken


def test_a_damaged_record_is_computed_again():
    simulate(400)
    run(ALIGN)
    unbroken = Path("poses.csv").read_bytes()
    fail_at_the_end(ALIGN)
    saved = bytearray(Path("poses.csv.checkpoint").read_bytes())
    saved[len(saved) // 2] ^= 0x40
    Path("poses.csv.checkpoint").write_bytes(saved)
    assert "resuming after 128 of" in run(ALIGN + " --resume").stderr
    assert Path("poses.csv").read_bytes() == unbroken


@pytest.mark.parametrize("line", [ALIGN, CLASSIFY + " --iterations 2"])
def test_changed_options_and_inputs_are_refused(line):
    simulate(200)
    fail_at_the_end(line)
    fail(line + " --resume --max-shift 2", "checkpoint", "options have changed", "--max-shift 2")
    fail(line + " --resume --images 0:100", "checkpoint", "--images")
    for flag in ("--rounds 2", "--detail 40") if line.startswith("classify") else ():
        fail(f"{line} --resume {flag}", "options have changed", flag)
    pixels = read_mrc("particles.mrcs")
    pixels[150] = 0
    write_mrc("particles.mrcs", pixels)
    fail(line + " --resume", "checkpoint", "particles.mrcs has changed")
    assert "dropped without --resume" in run(line).stderr


def test_a_changed_stack_behind_a_list_is_refused():
    simulate(200)
    rows = "".join(f"{number}@particles.mrcs\n" for number in range(1, 201))
    Path("list.star").write_text("data_particles\nloop_\n_rlnImageName\n" + rows)
    line = ALIGN.replace("particles.mrcs", "list.star")
    fail_at_the_end(line)
    write_mrc("particles.mrcs", noise(200, 24, 24))
    fail(line + " --resume", "particles.mrcs has changed")


@pytest.mark.parametrize("damaged_at_first", [True, False])
def test_resuming_is_refused_once_other_images_are_skipped(damaged_at_first):
    simulate(200)
    sound = Path("particles.mrcs").read_bytes()
    line = ALIGN.replace("particles.mrcs", "first.mrcs particles.mrcs") + " --skip-bad"

    def write_first(damaged):
        Path("first.mrcs").write_bytes(b"\xff" * len(sound) if damaged else sound)
        os.utime("first.mrcs", (10**9, 10**9))

    write_first(damaged_at_first)
    fail_at_the_end(line)
    write_first(not damaged_at_first)
    fail(line + " --resume", "poses.csv.checkpoint", "other images are skipped")
    write_first(damaged_at_first)
    assert "resuming after" in run(line + " --resume").stderr


def test_other_resources_may_resume():
    simulate(300)
    run(ALIGN)
    unbroken = Path("poses.csv").read_bytes()
    fail_at_the_end(ALIGN)
    Path("poses.csv.checkpoint").write_bytes(Path("poses.csv.checkpoint").read_bytes()[:-3000])
    line = ALIGN.replace("--threads 1", "--resume --host-memory 1G")
    assert "resuming after" in run(line, device="cpu,cpu,cpu").stderr
    assert Path("poses.csv").read_bytes() == unbroken


def test_resume_without_a_checkpoint_starts_afresh():
    simulate(10)
    assert "starts at the beginning" in run(ALIGN + " --resume").stderr
    assert len(read_table("poses.csv")["image"]) == 10


def test_other_files_and_versions_are_left_alone():
    simulate(10)
    Path("poses.csv.checkpoint").write_text("my notes")
    fail(ALIGN, "poses.csv.checkpoint", "is not a checkpoint")
    Path("poses.csv.checkpoint").write_bytes(b"imgcache checkpoint 3\n" + bytes(100))
    fail(ALIGN + " --resume", "poses.csv.checkpoint", "format version", "newer")


@pytest.mark.parametrize("flag", ["", " --resume"])
@pytest.mark.parametrize("line", [ALIGN, CLASSIFY + " --iterations 2"])
def test_a_second_job_is_refused_while_the_first_lives(line, flag):
    simulate(600)
    with subprocess.Popen(command(line + flag), stderr=subprocess.PIPE) as first:
        try:
            assert first.stderr
            assert first.stderr.readline().startswith(b"device: ")
            first.send_signal(signal.SIGSTOP)
            os.waitpid(first.pid, os.WUNTRACED)
            assert fail(line + flag + " --force", "checkpoint", "another job").stderr.count("\n") == 1
            run(line.replace("-o ", "-o other_") + " --images :8")
        finally:
            first.kill()
    run(line + " --images :8")


def test_a_checkpoint_that_another_machine_has_locked_is_refused():
    simulate(200)
    fail_at_the_end(ALIGN)
    with Path("poses.csv.checkpoint").open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        fail(ALIGN + " --resume", "poses.csv.checkpoint", "another job")


def test_records_are_used_only_for_their_own_particles():
    simulate(400)
    run(ALIGN)
    unbroken = Path("poses.csv").read_bytes()
    fail_at_the_end(ALIGN)
    job, first, second, _, last = records_of("poses.csv.checkpoint")
    save_records("poses.csv.checkpoint", [job, first, first, last, second, second])
    assert "resuming after 256 of" in run(ALIGN + " --resume").stderr
    assert Path("poses.csv").read_bytes() == unbroken


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        "align {0}list.star {0}references.mrcs -o {0}poses.csv --averages {0}m.mrcs --threads 1",
        "classify {0}list.star -k 2 --iterations 2 -o {0}classes",
    ],
)
def test_a_job_resumes_in_a_copy_of_its_folder(line, inside):
    run("simulate old --count 200 --box 24 --views 6")
    rows = "".join(f"{number}@particles.mrcs\n" for number in range(1, 201))
    Path("old/list.star").write_text("data_particles\nloop_\n_rlnImageName\n" + rows)

    def run_in(folder, flags, status=0):
        given = line.format("" if inside else f"{folder}/")
        return run(f"{given} {flags}", status=status, cwd=folder if inside else ".")

    run_in("old", "--stats /dev/full", status=1)
    shutil.copytree("old", "new")
    assert "resuming" in run_in("new", "--resume").stderr


def test_a_namesake_of_the_same_size_and_date_is_another_input():
    simulate(200)
    Path("other").mkdir()
    write_mrc("other/particles.mrcs", noise(200, 24, 24), pixel_size=10)
    shutil.copystat("particles.mrcs", "other/particles.mrcs")
    fail_at_the_end(ALIGN)
    fail(ALIGN.replace("particles", "other/particles") + " --resume", "particles.mrcs has changed")


@pytest.fixture
def _inputs_of_stored_checkpoints(_in_fresh_folder):
    for name in ("particles.mrcs", "references.mrcs"):
        shutil.copy(ROOT / "data" / name, name)
        os.utime(name, (10**9, 10**9))


@pytest.mark.usefixtures("_inputs_of_stored_checkpoints")
@pytest.mark.parametrize(("version", "title", "start"), [(1, FIRST_TITLE, 0), (2, TITLE, 16)])
def test_a_stored_alignment_checkpoint_resumes(version, title, start):
    shutil.copy(ROOT / f"tests/stored/align-{version}.checkpoint", "poses.csv.checkpoint")
    records = records_of("poses.csv.checkpoint", title)[1:]
    stored = list(struct.iter_unpack("<iqddddBB", b"".join(record[start:] for record in records)))
    assert f"resuming after {len(stored)} of 16" in run(ALIGN + " --resume").stderr
    found = read_table("poses.csv")
    assert found["status"] == ["ok"] * 16
    for column, name in enumerate(["reference", "alpha", "tx", "ty", "score", "mirror"], 1):
        np.testing.assert_allclose(found[name][: len(stored)], [row[column] for row in stored], atol=1e-3)


@pytest.mark.usefixtures("_inputs_of_stored_checkpoints")
def test_particles_whose_origins_version_1_passed_over_are_searched_again():
    Path("moved.star").write_text("data_\nloop_\n_rlnImageName\n_rlnOriginX\n" + "1@particles.mrcs 2\n" * 400)
    os.utime("moved.star", (10**9, 10**9))
    line = ALIGN.replace("particles.mrcs", "moved.star")
    run(line)
    unbroken = Path("poses.csv").read_text()
    shutil.copy(ROOT / "tests/stored/origins-1.checkpoint", "poses.csv.checkpoint")
    assert "searched again" in run(line + " --resume").stderr
    assert Path("poses.csv").read_text() == unbroken


def test_a_tiff_file_resumes_only_in_the_same_order_of_rows():
    simulate(200)
    run("convert particles.mrcs -o particles.tif --tiff-rows top")
    line = ALIGN.replace("particles.mrcs", "particles.tif")
    fail_at_the_end(line)
    fail(line + " --resume --tiff-rows bottom", "--tiff-rows")
    assert "resuming after" in run(line + " --resume --tiff-rows top").stderr


@pytest.mark.usefixtures("_inputs_of_stored_checkpoints")
def test_what_a_second_job_appended_to_version_1_is_dropped():
    job, record = records_of(ROOT / "tests/stored/align-1.checkpoint", FIRST_TITLE)
    save_records("poses.csv.checkpoint", [job, record, record], FIRST_TITLE)
    assert "resuming after 8 of" in run(ALIGN + " --resume --stats /dev/full", status=1).stderr
    assert "resuming after 16 of" in run(ALIGN + " --resume").stderr


@pytest.mark.usefixtures("_inputs_of_stored_checkpoints")
@pytest.mark.parametrize(("version", "title"), [(1, FIRST_TITLE), (2, TITLE)])
def test_a_stored_classification_checkpoint_resumes(version, title):
    Path("classes").mkdir()
    shutil.copy(ROOT / f"tests/stored/classify-{version}.checkpoint", "classes/classify.checkpoint")
    iteration, values = struct.unpack_from("<qq", records_of("classes/classify.checkpoint", title)[1])
    assert values == 3 * 48 * 48
    assert f"resuming at iteration {iteration + 1}" in run(CLASSIFY + " --iterations 4 --resume").stderr
    assert read_mrc("classes/classes.mrcs").shape == (3, 48, 48)
    assert read_table("classes/poses.csv")["status"] == ["ok"] * 16
