"""What bench prints; not how fast anything is."""

import json
from pathlib import Path

from support import fail, run

FILE_WORKLOADS = [
    *("file_pread", "file_mrc", "file_hdf5", "file_star"),
    *("eman_h5dread", "eman_first", "eman_later"),
    *("deflated_one_thread", "deflated", "deflated_later", "second_pass"),
    *("file_float32", "file_uint8", "uint8_upload", "uint8_resident"),
    *("tiff_lzw_one_thread", "tiff_lzw", "tiff_deflated_one_thread", "tiff_deflated"),
    *("shuffled", "shuffled_beyond_host"),
]


def test_prints_a_line_for_each_workload(host_device):
    result = run("bench --box 16,18 --count 4 --stats stats.json", device=host_device)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    per_box = ["maps", "peaks", "footprints", "single", "align_footprint", "align_exhaustive"]
    expected = [(name, box) for box in (16, 18) for name in per_box]
    large = ["image_512", "image_1024", "micrograph", "micrograph_k3", "volume_64", "volume"]
    expected += [(name, 0) for name in ("hit_few", "hit_many", "upload_pinned", "stream", *large)]
    expected += [(name, 0) for name in FILE_WORKLOADS]
    assert [(line["workload"], line["box"]) for line in lines] == expected
    assert all(list(line) == ["peer", "workload", "box", "rate", "unit"] for line in lines)
    assert json.loads(Path("stats.json").read_text())["hits"] > 0


def test_a_second_pass_moves_nothing_and_no_file_stays(host_device, monkeypatch):
    folder = Path("temporary").absolute()
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    result = run("bench --count 2 --workload second_pass", device=host_device)
    assert json.loads(result.stdout)["rate"] == 0
    assert not list(folder.iterdir())
    folder.rmdir()
    fail("bench --count 2 --workload file_mrc", str(folder), "cannot create")


def test_runs_the_chosen_workloads():
    result = run("bench --box 16 --count 2 --workload maps,hit_few")
    assert [json.loads(line)["workload"] for line in result.stdout.splitlines()] == ["maps", "hit_few"]
    fail("bench --workload nap", "nap", "maps", status=2)


def test_checks_and_times_the_operations(host_device):
    result = run("bench --box 17 --count 1 --workload operations", device=host_device)
    names = [json.loads(line)["workload"] for line in result.stdout.splitlines()]
    assert {"normalise", "mask", "mean", "lowpass", "bin", "ctf_flip", "frc"} < set(names)


def test_times_the_alignment_of_a_users_files():
    run("simulate sim --count 12 --box 32 --views 3 --snr 1")
    files = "--particles sim/particles.mrcs --references sim/references.mrcs"
    result = run(f"bench {files}")
    line = json.loads(result.stdout)
    assert (line["workload"], line["box"], line["unit"]) == ("align", 32, "pairs/s")
    assert "1.000 of the poses are those of --exact" in result.stderr
    fail("bench --particles sim/particles.mrcs", "--references")
    fail("bench --particles sim/particles.mrcs --references gone.mrcs", "gone.mrcs")
