"""Jobs that several devices of one process share, or several MPI ranks."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import (
    angle_between,
    assert_close,
    command,
    fail,
    folder_contents,
    noise,
    read_images,
    read_json,
    read_mrc,
    read_table,
    run,
    write_mrc,
)

JOBS = [
    "align p.mrcs r.mrcs -o out/poses.csv --top 2 --aligned out/aligned.mrcs --averages out/averages.mrcs",
    "ccf p.mrcs p.mrcs -o out/maps.mrcs --peaks out/peaks.csv --matrix out/matrix.csv --max-shift 3",
    "footprint p.mrcs -o out/footprints.mrcs",
    "classify p.mrcs -k 2 --iterations 3 -o out",
]
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # Shared memory alone, with no search for network cards.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


def simulate(count):
    run(f"simulate . --count {count} --box 24 --views 3 --snr 1")
    Path("particles.mrcs").rename("p.mrcs")
    Path("references.mrcs").rename("r.mrcs")
    Path("out").mkdir()


@functools.cache
def has_mpi():
    line = command("footprint absent.mrcs -o f.mrcs --mpi")
    return (
        b"built without MPI"
        not in subprocess.run(line, capture_output=True, env=os.environ | OPEN_MPI).stderr
    )


def mpirun(*words):
    if not shutil.which("mpirun"):
        pytest.skip("there is no mpirun")
    if not has_mpi():
        pytest.skip("imgcache was built without MPI")
    return subprocess.Popen(
        ["mpirun", "--bind-to", "none", *words], env=os.environ | OPEN_MPI, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    try:
        return process.communicate(timeout=120)[1]
    finally:
        process.terminate()


def run_ranks(ranks, line, device="cpu"):
    process = mpirun("-n", str(ranks), *command(line + " --mpi", device=device))
    messages = finish(process)
    assert process.returncode == 0, messages
    return messages


def run_shared(kind, size, line, device="cpu"):
    if kind == "ranks":
        return run_ranks(size, line, device)
    name = "cuda:0" if device == "cuda" else device
    return run(line, device=",".join([name] * size)).stderr


def take_outputs():
    outputs = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    shutil.rmtree("out")
    Path("out").mkdir()
    return outputs


@pytest.mark.parametrize("line", JOBS, ids=lambda line: line.split()[0])
@pytest.mark.parametrize(("size", "count"), [(2, 41), (3, 41), (3, 2)])
@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_a_shared_job_gives_the_files_of_a_single_process(kind, size, count, line):
    simulate(count)
    run(line)
    alone = take_outputs()
    messages = run_shared(kind, size, line)
    assert take_outputs() == alone
    assert messages.count("device: cpu") == size
    assert messages.count(f"{count} images in") == 1


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_many_blocks_and_a_range(kind):
    simulate(900)
    line = "align p.mrcs r.mrcs -o out/poses.star --images 7:890 --threads 1"
    run(line)
    alone = take_outputs()
    run_shared(kind, 3, line)
    assert take_outputs() == alone


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_ranks_share_a_card(kind, fast_device):
    simulate(20001 if fast_device == "cuda" else 61)
    for line in (JOBS[0], JOBS[2]):
        run(line.replace("out/", "one-"), device=fast_device)
        assert run_shared(kind, 2, line, fast_device).count("device: " + fast_device) == 2
    alone, shared = read_table("one-poses.csv"), read_table("out/poses.csv")
    same = (
        (alone["reference"] == shared["reference"])
        & (angle_between(alone["alpha"], shared["alpha"]) <= 0.05)
        & (np.hypot(alone["tx"] - shared["tx"], alone["ty"] - shared["ty"]) <= 0.02)
    )
    assert same.mean() >= 0.999
    assert_close(read_images("out/footprints.mrcs"), read_images("one-footprints.mrcs"))
    assert_close(read_images("out/averages.mrcs"), read_images("one-averages.mrcs"), 1e-3)


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_each_share_stays_resident(kind, device):
    simulate(6000 if device == "cuda" else 120)
    line = "classify p.mrcs -k 2 -o out --stats s.json --iterations "
    counters = []
    for iterations in (2, 4):
        run_shared(kind, 2, f"{line}{iterations}", device)
        counters.append(read_json("s.json"))
    assert counters[1]["bytes_read"] == counters[0]["bytes_read"]
    assert counters[1]["bytes_uploaded"] - counters[0]["bytes_uploaded"] < Path("p.mrcs").stat().st_size / 4


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_a_damaged_stack_in_another_share_is_marked(kind):
    simulate(8)
    shutil.copy("p.mrcs", "q.mrcs")
    os.truncate("q.mrcs", 5000)
    line = "align p.mrcs q.mrcs r.mrcs -o out/poses.csv --skip-bad"
    run(line)
    alone = take_outputs()
    assert alone["poses.csv"].count(b"unreadable") == 7
    assert run_shared(kind, 2, line).count("q.mrcs") == 1
    assert take_outputs() == alone


def test_a_failing_rank_ends_the_job_with_its_message():
    simulate(20)
    before = folder_contents()
    good = command(JOBS[0] + " --mpi")
    bad = command(JOBS[0].replace("r.mrcs", "absent.mrcs") + " --mpi")
    process = mpirun("-n", "2", *good, ":", "-n", "1", *bad)
    messages = finish(process)
    assert process.returncode != 0
    assert "imgcache: rank 2: absent.mrcs" in messages
    assert folder_contents() == before


def test_a_failure_of_all_ranks_is_told_once():
    simulate(2)
    process = mpirun("-n", "3", *command("footprint absent.mrcs -o out/f.mrcs --mpi"))
    assert finish(process).count("imgcache: ") == 1
    assert process.returncode != 0


@pytest.mark.parametrize("flags", ["", "--in-place"])
def test_ranks_share_whole_inputs(flags):
    images = noise(2, 16, 16)
    write_mrc("r.mrc", images[:1])
    for name in "ab":
        with h5py.File(f"{name}.h5", "w") as file:
            for scan in range(4):
                file[f"{scan}/frames"] = np.roll(images, scan, 2)
    line = f"ccf ?.h5:/*/frames r.mrc --each --peaks {{file}}:{{group}}/peaks --update {flags}"
    assert "8 done" in run_ranks(3, line)
    with h5py.File("b.h5") as file:
        assert [round(file[f"{scan}/peaks"]["dx"][0]) for scan in range(4)] == [0, 1, 2, 3]
    before = folder_contents()
    assert "8 current" in run_ranks(2, line)
    assert folder_contents() == before


def test_other_ranks_resume_a_failed_job():
    simulate(700)
    line = "align p.mrcs r.mrcs -o out/poses.csv --averages out/averages.mrcs --threads 1"
    run(line)
    alone = take_outputs()
    assert "/dev/full" in finish(mpirun("-n", "2", *command(line + " --mpi --stats /dev/full")))
    os.truncate("out/poses.csv.checkpoint", 15000)
    assert "resuming after" in run_ranks(3, line + " --resume")
    assert take_outputs() == alone


def test_a_failing_device_ends_the_job():
    simulate(20)
    write_mrc("p.mrcs", np.tile(read_mrc("p.mrcs"), (1, 8, 8)))
    fail("footprint p.mrcs -o out/f.mrcs --gpu-memory 100K", "--gpu-memory", device="simulated,simulated")


def test_mpi_is_not_started_without_the_flag():
    simulate(2)
    run(JOBS[2], env=os.environ | {"OMPI_MCA_pml": "absent", "OMPI_MCA_ess": "absent"})
    assert len(read_mrc("out/footprints.mrcs")) == 2


@pytest.mark.parametrize(
    ("devices", "status"), [("cpu,simulated", 2), ("cpu,", 2), ("cuda:0,x", None), ("cuda:98,99", 1)]
)
def test_wrong_lists_of_devices(devices, status):
    simulate(2)
    result = subprocess.run(command(JOBS[2], device=devices), capture_output=True, text=True)
    assert result.returncode in ([status] if status else [1, 2])
    assert result.stderr.startswith("imgcache: ")


def test_all_gpus(fast_device):
    simulate(2)
    if fast_device == "cuda":
        assert "device: cuda:0" in run(JOBS[2], device="cuda:all").stderr
    else:
        fail(JOBS[2], "CUDA", device="cuda:all", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})


def test_auto_fails_when_a_granted_gpu_cannot_be_used():
    simulate(2)
    granted = os.environ | {"CUDA_VISIBLE_DEVICES": "99"}
    fail(JOBS[2], "given a GPU", "CUDA_VISIBLE_DEVICES=99", "--device cpu", device="auto", env=granted)
    run("info p.mrcs", device="auto", env=granted)
    assert "device: cpu" in run(JOBS[2], device="auto", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stderr
