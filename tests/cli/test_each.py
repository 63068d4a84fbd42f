"""--each runs a job for each input apart."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import fail, folder_contents, noise, read_json, read_mrc, run, write_mrc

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
    fail("ccf runs/a.h5:/*/frames absent.mrc --each --peaks {stem}.h5:{group}", "absent.mrc")


def test_json_and_a_dry_run_without_each():
    line = "convert runs/a.h5:/*/frames -o all.mrcs"
    inputs = "runs/a.h5:/scan2/frames runs/a.h5:/scan10/frames"
    assert run(line, "--dry-run").stdout == f"{inputs} -> all.mrcs\n"
    assert not Path("all.mrcs").exists()
    [done] = results(line)
    assert (done["input"], done["status"], done["images"]) == (inputs, "ok", 3)
    [failed] = results("convert absent.mrc -o all.mrcs", status=1)
    assert (failed["status"], failed["error"].startswith("absent.mrc")) == ("failed", True)


def test_the_references_are_read_once_and_a_file_is_copied_once(device):
    with h5py.File("runs/a.h5", "a") as file:
        file["ballast"] = np.zeros(2**20, "u1")
        for scan in range(20, 60):
            file[f"scan{scan}/frames"] = REFERENCE
    before = written_bytes()
    assert len(results(f"{PEAKS} -o {{file}}:{{group}}/maps --stats stats.json", device=device)) == 43
    assert written_bytes() - before < 4 * 2**20
    assert read_json("stats.json")["bytes_read"] == (1 + 2 + 3 + 40 + 1) * REFERENCE.nbytes
    with h5py.File("runs/a.h5") as file:
        assert [file[f"scan{i}/maps"][-1].argmax() for i in (2, 10, 59)] == [0, 1, 0]


def written_bytes():
    """By this process and the children that have ended."""
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def test_many_results_make_one_new_file():
    results("convert runs/*.h5:/scan*/frames --each -o all.h5:/{stem}{group}")
    with h5py.File("all.h5") as file:
        for i, name in enumerate(["a/scan2", "a/scan10", "é {stem}*/scan {1}"]):
            np.testing.assert_array_equal(file[name], np.roll(REFERENCE, i, 2).repeat(i + 1, 0))


def test_a_dataset_in_the_way_fails_only_its_input():
    with h5py.File("runs/a.h5", "a") as file:
        file["scan2/peaks"] = [1, 2, 3]
    assert [line["status"] for line in results(PEAKS, status=1)] == ["failed", "ok", "ok"]
    assert shifts(SCANS[1]) == [1, 1]


def test_files_that_are_being_written_are_skipped():
    write_mrc("growing.mrc", REFERENCE)
    with h5py.File("runs/b.h5", "w", libver="latest") as file, Path("growing.mrc").open("ab"):
        file["scan1/frames"] = REFERENCE
        file.swmr_mode = True
        Path("runs/crashed.h5").write_bytes(Path("runs/b.h5").read_bytes())
        lines = results("convert *.mrc runs/b.h5 runs/crashed.h5 --each -o {stem}.tif")
    assert [line["status"] for line in lines] == ["skipped", "ok", "skipped", "skipped"]
    assert "h5clear" in lines[3]["warnings"][0]


@pytest.mark.parametrize("flags", ["", "--in-place"])
def test_several_devices_share_the_inputs(device, flags):
    devices = ",".join(["cuda:0" if device == "cuda" else device] * 2)
    lines = results(f"{PEAKS} {flags}", device=devices)
    assert [(line["input"], line["status"]) for line in lines] == [(f"{scan}/frames", "ok") for scan in SCANS]
    assert [shifts(scan) for scan in SCANS] == [[0], [1, 1], [2, 2, 2]]


def test_unreadable_files_claim_no_outputs_and_links_count_once():
    for name in ("b", "c"):
        Path(f"runs/{name}.h5").write_bytes(b"cut")
    Path("runs/0-latest.h5").symlink_to("a.h5")
    line = "ccf runs/*.h5:/scan*/frames ./runs/a.h5:/scan2/frames reference.mrc --each --peaks o.h5:{group}/p"
    assert [line["status"] for line in results(line, status=1)] == ["ok", "ok", "failed", "failed", "ok"]


def test_a_stack_that_any_list_names_is_not_replaced():
    write_mrc("other.mrcs", REFERENCE)
    write_mrc("9.mrcs", REFERENCE)
    for i in range(1, 10):
        Path(f"{i}.star").write_text(f"data_\nloop_\n_rlnImageName\n1@{9 if i == 1 else 'other'}.mrcs\n")
    fail("process ?.star --bin 2 --each -o {stem}.mrcs", "9.mrcs", "1.star", "overwritten")


def test_a_file_that_a_program_writes_without_a_lock_is_not_replaced():
    with Path("runs/a.h5").open("r+b"):
        fail("convert reference.mrc -o runs/a.h5:/new", "runs/a.h5", "open for writing")


def test_results_are_no_inputs_even_without_their_sources():
    with h5py.File("one.h5", "w") as file:
        file["g/z[a]"] = file["g/z[b]"] = REFERENCE
    line = "process one.h5:/g/* --each -o {file}:{group}/{name}_b"
    assert [line["outputs"] for line in results(line)] == [["one.h5:/g/z[a]_b"], ["one.h5:/g/z[b]_b"]]
    with h5py.File("one.h5", "a") as file:
        del file["g/z[a]"]
    assert [line["input"] for line in results(line)] == ["one.h5:/g/z[b]"]


def test_a_files_name_keeps_its_meaning_beside_its_results():
    with h5py.File("one.h5", "w") as file:
        file["frames"] = REFERENCE
    line = "process one.h5 --bin 2 --each --update -o {file}:/binned"
    assert [results(line)[0]["status"] for _ in range(2)] == ["ok", "skipped"]


def test_each_input_may_have_its_own_poses():
    run(PEAKS)
    run("transform runs/*.h5:/scan*/frames {file}:{group}/peaks --each -o {file}:{group}/moved")
    with h5py.File("runs/a.h5") as file:
        np.testing.assert_allclose(file["scan10/moved"][1, :, :-2], REFERENCE[0, :, :-2], atol=0.02)


def test_shifts_at_the_limit_are_a_warning():
    run("simulate a --count 20 --box 32 --views 2 --snr 5 --max-shift 6")
    result = run("align a/particles.mrcs a/references.mrcs --each -o {stem}.csv --max-shift 1 --json")
    assert "pile up" in result.stderr
    assert "--max-shift 1" in json.loads(result.stdout)["warnings"][0]
    assert "pile up" not in run("align a/particles.mrcs a/references.mrcs -o all.csv --max-shift 8").stderr


def test_align_and_classify():
    write_mrc("1.mrcs", noise(4, 32, 32))
    write_mrc("2.mrcs", noise(6, 32, 32, seed=1))
    run("classify ?.mrcs --each -k 2 --iterations 2 -o out/{stem}")
    run("align ?.mrcs out/1/classes.mrcs --each -o {stem}.csv")
    run("align 2.mrcs out/1/classes.mrcs -o alone.csv")
    assert Path("2.csv").read_text() == Path("alone.csv").read_text()
    assert len(Path("out/2/poses.csv").read_text().splitlines()) == 7
