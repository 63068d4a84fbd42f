"""Stacks that are larger than the cache."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import oracles
import pytest
from support import (
    angle_between,
    assert_close,
    command,
    fail,
    noise,
    offsets,
    read_images,
    read_json,
    read_table,
    run,
    write_mrc,
)

BUDGET = 1 << 20
COUNT = 10 * BUDGET // (32 * 32 * 4)


def run_within_budget(line, device):
    run(f"{line} --gpu-memory {BUDGET} --stats stats.json", device=device)
    stats = read_json("stats.json")
    assert 0 < stats["peak_bytes"] <= BUDGET
    return stats


def test_paired_maps_of_ten_times_the_budget(device):
    a, b = noise(COUNT + 3, 32, 32), noise(COUNT + 3, 32, 32, seed=1)
    write_mrc("a.mrcs", a)
    write_mrc("b.mrcs", b)
    stats = run_within_budget("ccf a.mrcs b.mrcs -o maps.h5 --images 3:", device)
    assert_close(read_images("maps.h5"), oracles.ccf(a[3:], b[3:]))
    if device != "cpu":
        assert 20 * BUDGET <= stats["bytes_uploaded"] <= 21 * BUDGET
        assert stats["bytes_downloaded"] == 10 * BUDGET


def test_poses_do_not_depend_on_the_budget(device):
    run(f"simulate . --count {COUNT} --box 32 --views 2")
    line = "align particles.mrcs references.mrcs -o {0}.csv --aligned {0}.mrcs"
    run(line.format("ample"), device=device)
    run_within_budget(line.format("tight") + " --threads 3", device)
    ample, tight = read_table("ample.csv"), read_table("tight.csv")
    same = (
        (ample["reference"] == tight["reference"])
        & (ample["mirror"] == tight["mirror"])
        & (angle_between(ample["alpha"], tight["alpha"]) <= 0.05)
        & (abs(offsets(ample) - offsets(tight)) <= 0.02)
    )
    assert same.mean() >= 0.999
    assert_close(read_images("tight.mrcs")[same], read_images("ample.mrcs")[same], 0.02)


def test_peaks_and_footprints_do_not_depend_on_the_budget(host_device):
    run(f"simulate . --count {COUNT} --box 32 --views 3")
    for line in ("ccf particles.mrcs references.mrcs --peaks {}.csv", "footprint particles.mrcs -o {}.h5"):
        run(line.format("ample"), device=host_device)
        run_within_budget(line.format("tight") + " --slots 16", host_device)
    assert_close(read_images("tight.h5"), read_images("ample.h5"))
    assert_same_peaks(read_table("tight.csv"), read_table("ample.csv"))


def test_a_budget_below_one_image(host_device):
    write_mrc("a.mrcs", noise(2, 64, 64))
    fail("ccf a.mrcs -o maps.h5 --gpu-memory 8K", "--gpu-memory", device=host_device)


def test_a_spill_folder_that_cannot_be_used(host_device):
    write_mrc("a.mrcs", noise(2, 16, 16))
    fail("ccf a.mrcs -o maps.h5 --spill-dir absent", "absent", device=host_device)
    fail("ccf a.mrcs -o maps.h5 --spill-dir a.mrcs", "a.mrcs", device=host_device)


def search_many_references(flags, device):
    """The references are twice the budget, and each batch of images sweeps them."""
    write_mrc("a.mrcs", noise(24, 32, 32))
    write_mrc("b.mrcs", noise(COUNT // 5, 32, 32, seed=1))
    line = f"ccf a.mrcs b.mrcs --peaks p.csv --gpu-memory {BUDGET} --stats stats.json {flags}"
    lines = run(line, device=device).stderr.splitlines()
    warnings = [text for text in lines if text.startswith("warning: ")]
    return read_table("p.csv"), read_json("stats.json"), warnings


def assert_same_peaks(found, expected):
    for name in ("image", "reference", "dx", "dy", "score"):
        assert np.allclose(found[name], expected[name], rtol=0, atol=0.002)


def test_policies_change_the_traffic_and_not_the_results(host_device):
    runs = [search_many_references(f"--policy {name}", host_device) for name in ("ring", "lru", "scan")]
    runs.append(search_many_references("", host_device))
    for table, _, _ in runs:
        assert_same_peaks(table, runs[0][0])
    ring, lru, scan, default = (stats["bytes_uploaded"] for _, stats, _ in runs)
    assert max(scan, default) < min(ring, lru)


def test_what_is_beyond_both_budgets_goes_to_the_spill_folder(device):
    Path("spill").mkdir()
    expected, ample, _ = search_many_references("", device)
    table, tight, _ = search_many_references("--host-memory 256K --spill-dir spill", device)
    assert_same_peaks(table, expected)
    assert ample["bytes_written_to_disk"] == 0 < tight["bytes_written_to_disk"]
    assert tight["peak_host_bytes"] <= 256 << 10 < ample["peak_host_bytes"]
    assert not any(Path("spill").iterdir())


def test_a_host_budget_below_one_image(host_device):
    fail("simulate . --count 2 --box 64 --host-memory 8K", "raise --host-memory", device=host_device)


def test_thrashing_gives_one_warning(host_device):
    (warning,) = search_many_references("--policy ring", host_device)[2]
    assert "--gpu-memory" in warning


def peak_resident_bytes(line):
    # A child's peak starts from its parent's size, so a small process must stand between.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", script, *command(line)]))


@pytest.mark.parametrize("line", ["convert a.mrcs b.mrcs", "ccf a.mrcs a.mrcs -o b.mrcs"])
def test_memory_does_not_grow_with_the_number_of_images(line, tmp_path):
    write_mrc("a.mrcs", np.tile(noise(1, 32, 32), (60000, 1, 1)))
    few, many = (peak_resident_bytes(f"{line} --images :{count}") for count in (20000, 60000))
    for path in tmp_path.iterdir():
        path.unlink()
    assert many - few < 40000 * 32 * 32 * 4 / 4
