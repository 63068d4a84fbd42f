"""The job motion: its files, its gain and defects, and runs over many movies."""

import functools
import json
import os
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from eer_files import random_electrons, write_eer
from movie_files import (
    OPTICS,
    PIXEL_SIZE,
    camera_gain,
    likeness,
    movement,
    movie,
    mrc_pixel_size,
    path_of,
    read_trajectory,
    specimen,
    write_tiff,
)
from support import command, fail, folder_contents, read_json, read_mrc, read_star, run, write_mrc, write_star
from test_sharing import run_shared

SHAPE, FRAMES = (96, 128), 6
GAIN = camera_gain(SHAPE)
INDEX = "out/corrected_micrographs.star"


@functools.cache
def frames_of(seed, gained=False):
    return movie(SHAPE, FRAMES, seed, GAIN if gained else 1)


def write_movie(path, seed=0, gained=False):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_mrc(path, frames_of(seed, gained), PIXEL_SIZE)


def motion(words, *more, **options):
    return run(f"motion {words} -o out --dose 1.5 {OPTICS}", *more, **options)


def statuses(words, **options):
    lines = map(json.loads, motion(f"{words} --json", **options).stdout.splitlines())
    return {line["input"]: line["status"] for line in lines}


def rows():
    return read_star(INDEX)["micrographs"]


def assert_is_sum(path, seed=0):
    assert likeness(read_mrc(path), specimen(SHAPE, seed=seed)) > 0.85


def test_the_sum_the_trajectory_and_the_index(device):
    write_movie("a.mrc")
    said = motion("a.mrc --pre-exposure 0.5 --unweighted --spectra", device=device).stderr
    assert "total dose 9 e/A^2, in 6 frames with 1.5 each, after 0.5" in said
    assert_is_sum("out/a.mrc")
    assert_is_sum("out/a_noDW.mrc")
    assert mrc_pixel_size("out/a.mrc") == PIXEL_SIZE
    assert read_mrc("out/a_PS.mrc").shape[0] == 1

    found = read_trajectory("out/a.star")
    assert np.abs(movement(found) - path_of(FRAMES)).max() < 0.15
    assert [found[f"ImageSize{axis}"] for axis in "XYZ"] == ["128", "96", "6"]
    assert found["MicrographMovieName"] == "a.mrc"
    labels = "MicrographDoseRate MicrographPreExposure MicrographOriginalPixelSize MicrographBinning Voltage"
    assert [float(found[label]) for label in labels.split()] == [1.5, 0.5, 2, 1, 300]

    index = rows()
    labels = "MicrographName MicrographMetadata MicrographNameNoDW CtfPowerSpectrum MicrographMovieName"
    names = ["out/a.mrc", "out/a.star", "out/a_noDW.mrc", "out/a_PS.mrc", "a.mrc"]
    assert [index[label][0] for label in labels.split()] == names
    steps = np.hypot(*np.diff(found["global_shift"][:, 1:], axis=0).T)
    lengths = [index[f"AccumMotion{part}"][0] for part in ("Total", "Early", "Late")]
    assert lengths == pytest.approx([steps.sum(), steps[0], steps[1:].sum()], abs=1e-4)


def test_binning_half_precision_and_a_range_of_frames():
    write_movie("a.mrc")
    line = "motion a.mrc -o out --total-dose 12 --bin 2 --float16 --images 2:5 --no-local --pixel-size 1.5"
    said = run(line).stderr
    assert "total dose 6 e/A^2, in 3 frames with 2 each, after 4" in said
    assert "300 kV" in said
    assert (read_mrc("out/a.mrc").shape, read_mrc("out/a.mrc").dtype) == ((1, 48, 64), "f2")
    optics = read_star(INDEX)["optics"]
    assert (optics["MicrographOriginalPixelSize"], optics["MicrographPixelSize"]) == (1.5, 3)
    found = read_trajectory("out/a.star")
    assert (found["MicrographStartFrame"], found["MotionModelVersion"]) == ("3", "0")
    assert float(found["MicrographBinning"]) == 2
    assert list(found["global_shift"][[0, 1, 5], 1]) == [-9999] * 3
    path = path_of(FRAMES)[2:5]
    assert np.abs(movement(found)[2:5] - (path - path[0])).max() < 0.15


def test_all_formats_give_one_sum():
    frames = frames_of(0)
    write_movie("a.mrc")
    with Path("a.mrc").open("r+b") as file:  # marks it as a volume
        file.seek(88)
        file.write(b"\1")
    write_tiff("b.tif", frames[:, ::-1])
    write_tiff("c.tif", frames[:, ::-1], b"ImageJ=1.54\nimages=6\nslices=6\0")
    with h5py.File("d.h5", "w") as file:
        file["frames"] = frames
    said = motion("a.mrc b.tif c.tif d.h5 --pixel-size 2").stderr
    assert "c.tif: a TIFF movie is read with the bottom row first" in said
    for stem in "bcd":
        assert np.array_equal(read_mrc(f"out/{stem}.mrc"), read_mrc("out/a.mrc"))


def test_a_list_keeps_its_groups_and_columns(monkeypatch):
    write_movie("project/Movies/a.mrc")
    write_movie("project/Movies/b c.mrc", 1)
    Path("project/Import").mkdir()
    Path("project/mtf.star").touch()
    optics = {
        "OpticsGroupName": ["first", "second"],
        "OpticsGroup": [1, 2],
        "MtfFileName": ["mtf.star"] * 2,
        "MicrographOriginalPixelSize": [1.1, 0.9],
        "Voltage": [300, 200],
        "SphericalAberration": [2.7, 1.4],
        "AmplitudeContrast": [0.1, 0.07],
    }
    movies = {
        "MicrographMovieName": ["Movies/a.mrc", '"Movies/b c.mrc"'],
        "OpticsGroup": [2, 1],
        "MicrographPreExposure": [0, 3],
    }
    write_star("project/Import/movies.star", optics=optics, movies=movies)
    run("motion project/Import/movies.star -o out --dose 1 --pre-exposure 1")
    found = read_star(INDEX)
    optics |= {"MtfFileName": ["project/mtf.star"] * 2, "MicrographPixelSize": [1.1, 0.9]}
    assert {label: list(values) for label, values in found["optics"].items()} == optics
    assert list(rows()["OpticsGroup"]) == [2, 1]
    assert rows()["MicrographName"] == ["out/a.mrc", "out/b c.mrc"]
    first, second = read_trajectory("out/a.star"), read_trajectory("out/b c.star")
    assert (float(first["Voltage"]), float(second["MicrographPreExposure"])) == (200, 4)
    assert second["MicrographMovieName"] == "project/Movies/b c.mrc"

    monkeypatch.chdir("project")
    run("ctf ../out/corrected_micrographs.star -o ctf.star")


def test_a_list_of_relion_3_0():
    write_movie("a.mrc")
    columns = {"MicrographMovieName": ["a.mrc"], "Magnification": [40000], "DetectorPixelSize": [5]}
    write_star("movies.star", **{"": columns | {"Voltage": [200]}})
    run("motion movies.star -o out --dose 1")
    optics = read_star(INDEX)["optics"]
    assert (optics["MicrographPixelSize"], optics["Voltage"], optics["OpticsGroup"]) == (1.25, 200, 1)
    assert "Magnification" not in rows()


def test_a_turned_gain_is_recognised_and_written_for_relion(device):
    write_movie("a.mrc", gained=True)
    write_mrc("gain.mrc", GAIN[None])
    said = motion("a.mrc gain.mrc --gain gain.mrc", device=device).stderr
    assert "gain.mrc: describes the detector" in said
    assert "--gain-rot" not in said
    assert read_trajectory("out/a.star")["MicrographGainName"] == "gain.mrc"
    plain = read_mrc("out/a.mrc")

    write_mrc("turned.mrc", 1 / np.rot90(GAIN)[None, ::-1])
    said = motion("a.mrc --gain turned.mrc", device=device).stderr
    flags = said.partition("shows that it needs ")[2].splitlines()[0]
    assert flags.endswith("--gain-mode divide")
    assert likeness(read_mrc("out/a.mrc"), plain[0]) > 0.9999
    assert np.allclose(read_mrc(read_trajectory("out/a.star")["MicrographGainName"]), GAIN)
    recognised = read_mrc("out/a.mrc")
    assert "needs" not in motion(f"a.mrc --gain turned.mrc {flags}", device=device).stderr
    assert np.array_equal(read_mrc("out/a.mrc"), recognised)


def test_a_gain_that_cannot_be_recognised_or_used():
    write_movie("a.mrc")
    write_mrc("gain.mrc", GAIN[None])
    line = f"motion a.mrc -o out --dose 1 {OPTICS} --gain"
    fail(f"{line} gain.mrc", "gain.mrc", "--gain-rot and --gain-flip")
    fail(f"{line} absent.mrc", "absent.mrc")
    write_mrc("small.mrc", GAIN[None, :50])
    fail(f"{line} small.mrc", "small.mrc", "a.mrc", "128x50")
    assert not Path("out").exists()
    run(f"{line} gain.mrc --gain-rot 0 --gain-flip 0")


def test_defects_are_mended():
    frames = frames_of(0).copy()
    frames[:, 20:23, 30:34] = frames[:, :, 127] = 0
    frames[:, 60, 70] = 255
    write_mrc("a.mrc", frames, PIXEL_SIZE)
    mask = frames.sum(0) == 0
    write_mrc("map.mrc", mask[None])
    Path("plain.txt").write_text("30 20 4 3\n127 0 5 1000\n")
    Path("saved.csv").write_bytes(b'\xef\xbb\xbfx;y;width;height\r\n30;20;4;3.0 # dust\r\n\r\n"127",0,1,96')
    sums = []
    for name in "map.mrc", "plain.txt", "saved.csv":
        motion(f"a.mrc --defects {name}")
        found = read_trajectory("out/a.star")
        assert np.array_equal(read_mrc(found["MicrographDefectFile"])[0], mask)
        assert [70, 60] in found["hot_pixels"].tolist()
        sums.append(read_mrc("out/a.mrc"))
    assert_is_sum("out/a.mrc")
    assert all(np.array_equal(each, sums[0]) for each in sums)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4\n1 2 3\n", "line 2"),
        ("1 2 3.5 4\n", "3.5"),
        ("1 2 0 4\n", "at least 1"),
        ("200 2 1 1\n", "outside the frames of 128x96"),
        ("CameraSizeX 128\n", "SerialEM"),
    ],
)
def test_a_bad_list_of_defects(text, cause):
    write_movie("a.mrc")
    Path("defects.txt").write_text(text)
    fail("motion a.mrc -o out --dose 1 --defects defects.txt", "defects.txt", cause)


def test_eer_and_its_gains(fast_device):
    shape, rng = (96, 96), np.random.default_rng(0)
    gain = camera_gain(shape) ** 2
    chances = [(0.2 + 0.2 * specimen(shape, moved)).clip(0.01) / gain for moved in path_of(6)]
    frames = [random_electrons(rng, shape, each.clip(0, 0.95)) for each in chances for _ in range(40)]
    write_eer("a.eer", shape, frames, pixel_size=PIXEL_SIZE)
    write_mrc("counts.mrc", 500 / gain[None])
    write_tiff("factors.gain", gain[None])
    line, sums = f"motion a.eer -o out {OPTICS} --gain", []
    for name in "counts.mrc", "factors.gain":
        said = run(f"{line} {name} --dose 0.024", device=fast_device).stderr
        assert "total dose 5.76 e/A^2, in 6 groups of 40 EER frames with 0.96 each" in said
        assert "needs" not in said
        found = read_trajectory("out/a.star")
        labels = "MicrographGainName", "EERGrouping", "EERUpsampling", "ImageSizeZ", "MicrographDoseRate"
        assert [found[label] for label in labels] == [name, "40", "1", "6", "0.960000"]
        assert np.abs(movement(found) - path_of(6)).max() < 0.3
        sums.append(read_mrc("out/a.mrc")[0])
    assert sums[0].mean() == pytest.approx(sums[1].mean() * np.mean(1 / gain), rel=1e-3)
    assert likeness(sums[0], specimen(shape)) > 0.7

    write_tiff("flipped.gain", gain[None, ::-1])
    run(f"{line} flipped.gain --total-dose 6 --eer-upsampling 2 --eer-grouping 40", device=fast_device)
    found = read_trajectory("out/a.star")
    assert (found["ImageSizeX"], found["EERUpsampling"], mrc_pixel_size("out/a.mrc")) == ("192", "2", 1)
    assert np.allclose(read_mrc(found["MicrographGainName"]), 1 / gain)  # RELION divides by it
    assert likeness(read_mrc("out/a.mrc").reshape(96, 2, 96, 2).sum((1, 3)), sums[0]) > 0.8


def test_movies_of_one_stem_stay_apart():
    names = ["x/a.mrc", "y/a.mrc", "b.mrc", "b_PS.mrc", "corrected_micrographs.mrc"]
    for seed, name in enumerate(names):
        write_movie(name, seed % 3)
    motion(" ".join([*names, "./b.mrc"]))
    sums = rows()["MicrographName"]
    assert sums[:3] == ["out/x_a.mrc", "out/y_a.mrc", "out/b.mrc"]
    assert len(set(sums) - {"out/b_PS.mrc", "out/corrected_micrographs.mrc"}) == 5

    write_movie("z/b.mrc", 1)
    assert statuses("z/b.mrc x/a.mrc --update") == {"z/b.mrc": "ok", "x/a.mrc": "skipped"}
    assert sorted(rows()["MicrographName"]) == sorted([*sums, "out/z_b.mrc"])
    for path, seed in ("x_a", 0), ("y_a", 1), ("b", 2), ("z_b", 1):
        assert_is_sum(f"out/{path}.mrc", seed)


def test_damaged_movies_do_not_stop_the_others(host_device):
    for name in "cut.mrc", "good.mrc":
        write_movie(name, gained=True)
    os.truncate("cut.mrc", 100000)
    write_mrc("gain.mrc", GAIN[None])
    write_mrc("single.mrc", frames_of(0)[:1], PIXEL_SIZE)
    write_mrc("narrow.mrc", frames_of(0)[:, :, :64], PIXEL_SIZE)
    write_mrc("sizeless.mrc", frames_of(0, True))
    write_mrc("nan.mrc", np.full((3, *SHAPE), np.nan), PIXEL_SIZE)
    causes = {"cut.mrc": "truncated", "single.mrc": "several 2D frames", "narrow.mrc": "64x96"}
    causes |= {
        "good.mrc": "",
        "absent.mrc": "No such file",
        "sizeless.mrc": "--pixel-size",
        "nan.mrc": "finite",
    }
    result = motion(" ".join(causes) + " --gain gain.mrc --json", status=1, device=host_device)
    for (name, cause), line in zip(causes.items(), map(json.loads, result.stdout.splitlines()), strict=True):
        assert (line["input"], line["status"]) == (name, "ok" if name == "good.mrc" else "failed")
        assert name == "good.mrc" or (cause in line["error"] and f"failed {name}: " in result.stderr)
    assert "6 of 7 movies failed" in result.stderr.splitlines()[-1]
    assert rows()["MicrographName"] == ["out/good.mrc"]
    assert {path.name for path in Path("out").glob("[!.]*")} == {"good.mrc", "good.star", Path(INDEX).name}
    assert_is_sum("out/good.mrc")


def test_update_does_only_what_has_changed():
    for seed, name in enumerate("ab"):
        write_movie(f"{name}.mrc", seed)
    motion("**/*.mrc")
    dates = {path: path.stat().st_mtime_ns for path in Path("out").iterdir()}
    assert statuses("**/*.mrc --update") == {"a.mrc": "skipped", "b.mrc": "skipped"}
    assert {path: path.stat().st_mtime_ns for path in Path("out").iterdir()} == dates

    write_movie("b.mrc", 2)
    write_movie("c.mrc", 1)
    before = folder_contents()
    listed = motion("*.mrc --update --dry-run").stdout
    assert listed == "b.mrc -> out/b.mrc out/b.star\nc.mrc -> out/c.mrc out/c.star\n"
    assert folder_contents() == before
    assert statuses("*.mrc --update") == {"a.mrc": "skipped", "b.mrc": "ok", "c.mrc": "ok"}
    updated = Path(INDEX).read_text()
    motion("*.mrc")
    assert Path(INDEX).read_text() == updated

    Path("a.mrc").unlink()
    Path("out/c.star").unlink()
    assert statuses("*.mrc --update") == {"b.mrc": "skipped", "c.mrc": "ok"}
    assert Path(INDEX).read_text() == updated
    assert statuses("b.mrc --update --bin 2") == {"b.mrc": "ok"}
    assert list(read_star(INDEX)["optics"]["MicrographPixelSize"]) == [2, 4]


def test_a_movie_that_is_being_written_waits():
    write_movie("a.mrc")
    write_movie("b.mrc")
    with Path("b.mrc").open("ab"):
        assert statuses("*.mrc") == {"a.mrc": "ok", "b.mrc": "skipped"}
    assert statuses("*.mrc --update") == {"a.mrc": "skipped", "b.mrc": "ok"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_loses_no_finished_movie(stop):
    for number in range(200):
        write_movie(f"{number}.mrc")
    line = command(f"motion *.mrc -o out --dose 1.5 {OPTICS} --json")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        first = json.loads(process.stdout.readline())
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == -stop
    assert stop == signal.SIGKILL or rows()["MicrographName"][0] == "out/0.mrc"
    assert statuses("0.mrc 199.mrc --update") == {first["input"]: "skipped", "199.mrc": "ok"}


def test_nothing_of_others_is_replaced():
    write_movie("a.mrc")
    fail("motion a.mrc -o . --dose 1 --force", "a.mrc", "is an input")
    write_movie("raw/movies.mrc")
    write_star("movies.star", movies={"MicrographMovieName": ["raw/movies.mrc"]})
    fail("motion movies.star -o . --dose 1 --force", "movies.star", "is an input")
    write_movie("out/a.mrc")
    fail("motion a.mrc -o out --dose 1", "out/a.mrc", "--force")
    motion("a.mrc --force")
    assert_is_sum("out/a.mrc")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--dose or --total-dose"),
        ("--dose 1 --total-dose 9", "exclude"),
        ("--dose -1", "--dose"),
        ("--dose 1 --bin 0.5", "--bin"),
        ("--dose 1 --voltage 300000", "--voltage"),
        ("--dose 1 --gain-rot 1", "need --gain"),
        ("--dose 1 --each", "--each"),
    ],
)
def test_wrong_usage(flags, cause):
    fail(f"motion a.mrc -o out {flags}", cause, status=2)


def test_bad_lists():
    write_star("a.star", micrographs={"MicrographName": ["a.mrc"]})
    fail("motion a.star -o out --dose 1", "a.star", "rlnMicrographMovieName")
    write_star("a.star", movies={"MicrographMovieName": ["a.mrc"], "Voltage": ["300,0"]})
    fail("motion a.star -o out --dose 1", "a.star", "rlnVoltage", "300,0")
    movies = {"MicrographMovieName": ["a.mrc"], "OpticsGroup": [2]}
    write_star("a.star", optics={"OpticsGroup": [1]}, movies=movies)
    fail("motion a.star -o out --dose 1", "a.star", "optics group 2")


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_shared_movies_give_the_files_of_a_single_process(kind):
    for seed in range(5):
        write_movie(f"{seed}.mrc", seed % 3, gained=True)
    write_tiff("gain.tif", GAIN[None])
    line = f"motion *.mrc -o out --dose 1 --gain gain.tif {OPTICS}"

    def outputs():
        return {path: path.read_bytes() for path in Path("out").rglob("[!.]*.*")}

    run(line)
    alone = outputs()
    Path("out").rename("alone")
    assert "5 done" in run_shared(kind, 2, line)
    assert outputs() == alone
    assert "5 current" in run_shared(kind, 2, line + " --update")


def test_memory_does_not_grow_with_the_movies():
    for number in range(12):
        write_movie(f"{number}.mrc", gained=True)
    write_mrc("gain.map", GAIN[None])
    motion("0.mrc --gain gain.map --stats one.json", device="simulated")
    motion("*.mrc --gain gain.map --stats all.json", device="simulated")
    one, many, size = read_json("one.json"), read_json("all.json"), 4 * FRAMES * GAIN.size
    assert many["peak_bytes"] <= one["peak_bytes"] + 4 * size
    assert many["bytes_read"] == one["bytes_read"] + 11 * size


def test_blank_movies_do_not_use_up_the_tries_at_the_gain():
    for name in "abc":
        write_mrc(f"{name}.mrc", np.zeros((FRAMES, *SHAPE)), PIXEL_SIZE)
    write_movie("d.mrc", gained=True)
    write_mrc("gain.mrc", GAIN[None, ::-1])
    assert list(statuses("a.mrc b.mrc c.mrc d.mrc --gain gain.mrc", status=1).values())[2:] == [
        "failed",
        "ok",
    ]
    assert_is_sum("out/d.mrc")
