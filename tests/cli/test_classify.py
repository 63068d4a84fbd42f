"""classify's files and flags."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import fail, read_json, read_mrc, read_star, read_table, run, write_mrc, write_star

COUNT = 60
CLASSIFY = "classify particles.mrcs -k 3 --iterations 8"


@pytest.fixture(autouse=True)
def truth(_in_fresh_folder):
    run(f"simulate . --count {COUNT} --views 2 --box 32 --snr 5 --max-shift 2")
    return read_table("truth.csv")


def read_classes(path):
    header, *rows = (line.split(",") for line in Path(path).read_text().splitlines())
    assert header == ["class", "size", "resolution", "unit", "quality", "good"]
    return rows


def test_writes_classes_poses_and_sizes(truth, fast_device):
    run(f"{CLASSIFY} --mirror -o new/out", device=fast_device)
    assert sorted(path.name for path in Path("new/out").iterdir()) == [
        "classes.csv",
        "classes.mrcs",
        "poses.csv",
        "selected.csv",
    ]
    assert read_mrc("new/out/classes.mrcs").shape == (3, 32, 32)
    poses = read_table("new/out/poses.csv")
    assert list(poses["image"]) == list(range(COUNT))
    assert poses["mirror"].any()
    assert list(poses)[-1] == "probability"
    assert ((poses["probability"] > 0) & (poses["probability"] <= 1)).all()
    classes = read_classes("new/out/classes.csv")
    assert float(classes[0][2]) >= 20, "twice the pixel size"
    for number, (name, size, _, unit, quality, good) in enumerate(classes):
        members = poses["reference"] == number
        assert (int(name), int(size), unit) == (number, members.sum(), "angstroms")
        assert 0 <= float(quality) <= 1
        assert good in ("0", "1")
        assert len(set(truth["reference"][members])) <= 1


def test_the_seed_repeats_a_run():
    for folder, seed in (("a", 5), ("b", 5), ("c", 6)):
        run(f"{CLASSIFY} -o {folder} --seed {seed}")
    a, b, c = (Path(folder, "poses.csv").read_text() for folder in "abc")
    assert a == b != c
    assert not read_table("a/poses.csv")["mirror"].any()


def test_star_input_gives_star_output():
    particles = read_mrc("particles.mrcs")
    particles[12] = 1
    write_mrc("particles.mrcs", particles)
    names = [f"{number + 1}@particles.mrcs" for number in range(COUNT)]
    write_star("particles.star", particles={"ImageName": names})
    line = "classify particles.star -k 2 --iterations 2 -o out --images 10:"
    assert "no result for 1 of 50 images" in run(line).stderr
    poses, star = read_table("out/poses.csv"), read_star("out/particles.star")["particles"]
    assert list(poses["image"]) == list(range(10, COUNT))
    assert star["ImageName"] == names[10:12] + names[13:]
    assert np.array_equal(star["ClassNumber"], np.delete(poses["reference"], 2) + 1)
    assert "AnglePsi" in star
    assert np.array_equal(star["MaxValueProbDistribution"], np.delete(poses["probability"], 2))
    assert np.isnan(poses["probability"][2])
    assert read_classes("out/classes.csv")[0][3] == "pixels"

    assert "with all angles 0" in run(f"{line} --mirror").stderr
    assert not read_star("out/particles.star")["particles"]["AnglePsi"].any()


def test_the_particles_are_uploaded_once():
    run("simulate . --count 120 --views 2 --box 32 --snr 5")
    uploaded = []
    for iterations in (2, 3):
        line = f"classify particles.mrcs -k 2 --iterations {iterations} --max-shift 1 -o out --stats s.json"
        run(line, device="simulated")
        uploaded.append(read_json("s.json")["bytes_uploaded"])
    assert uploaded[1] - uploaded[0] < read_mrc("particles.mrcs").nbytes / 2


def test_an_estimated_diameter_is_told():
    (told,) = re.findall(r"estimated as (\d+) angstroms, (\S+) pixels", run(f"{CLASSIFY} -o out").stderr)
    angstroms, pixels = map(float, told)
    assert 12 < pixels <= 32
    assert angstroms == pytest.approx(10 * pixels, abs=1)
    assert "estimated" not in run(f"{CLASSIFY} -o out --diameter 28").stderr


def test_the_averages_keep_the_detail_that_is_asked_for():
    run("simulate . --count 24 --views 1 --box 128 --snr 20 --max-shift 0")
    shares = []
    for detail in (5, 20):
        run(f"classify particles.mrcs -k 1 --iterations 2 --diameter 110 -o out --detail {detail}")
        power = np.abs(np.fft.rfft2(read_mrc("out/classes.mrcs")[0])) ** 2
        shares.append(power[:, 46:].sum() / power.sum())
    assert shares[1] < shares[0] / 100


def test_tables_without_the_judging_columns_are_replaced():
    Path("out").mkdir()
    Path("out/classes.csv").write_text("class,size,resolution,unit\n0,60,,pixels\n")
    Path("out/poses.csv").write_text("image,reference,alpha,tx,ty,mirror,score,status\n")
    run(f"{CLASSIFY} -o out")
    assert len(read_classes("out/classes.csv")) == 3


def test_fails_before_the_work():
    fail("classify particles.mrcs -o out", "--classes", status=2)
    fail("classify particles.mrcs -k 0 -o out", "--classes", status=2)
    fail("classify particles.mrcs -k 61 -o out", "particles.mrcs", "60 images", "61 classes")
    fail(f"{CLASSIFY} -o out --diameter 200", "200A")
    fail(f"{CLASSIFY} -o out --rounds 0", "--rounds", status=2)
    fail(f"{CLASSIFY} -o out --detail 0", "--detail", status=2)
    write_mrc("bare.mrcs", read_mrc("particles.mrcs"))
    fail("classify bare.mrcs -k 2 -o out --detail 30", "bare.mrcs", "--detail", "--pixel-size")
    Path("taken/poses.csv").mkdir(parents=True)
    for folder in ("truth.csv/out", "taken"):
        assert fail(f"{CLASSIFY} -o {folder}", folder).stderr.count("\n") == 1
