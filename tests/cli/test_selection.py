"""What classify selects, and what it writes for RELION."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pictures import likeness
from support import fail, noise, read_mrc, read_star, read_table, run, write_mrc, write_star

needs_relion = pytest.mark.skipif(not shutil.which("relion_refine"), reason="RELION is not installed")

COUNT = 120
DIAMETER = 28
FLAGS = f"-k 2 --iterations 8 --mirror --diameter {DIAMETER}"
NAMES = [f"{number + 1}@particles.mrcs" for number in range(COUNT)]
OPTICS = {
    "OpticsGroup": [1],
    "OpticsGroupName": ["first"],
    "ImagePixelSize": [10],
    "ImageSize": [32],
    "ImageDimensionality": [2],
    "Voltage": [300],
    "SphericalAberration": [2.7],
    "AmplitudeContrast": [0.1],
}


@pytest.fixture(autouse=True)
def _particles(_in_fresh_folder):
    run(f"simulate . --count {COUNT} --views 2 --box 32 --snr 3 --max-shift 3")
    write_particles()


def write_particles(optics=OPTICS, **columns):
    rows = {"ImageName": NAMES, **columns}
    write_star("in.star", optics=optics, particles=rows | {"OpticsGroup": [1] * len(rows["ImageName"])})


def rows_of(path):
    return read_star(path)["particles"]


def in_good_classes(folder):
    good = np.flatnonzero(read_table(f"{folder}/classes.csv")["good"])
    return np.isin(read_table(f"{folder}/poses.csv")["reference"], good)


def with_junk():
    write_mrc("mixed.mrcs", np.concatenate([read_mrc("particles.mrcs"), noise(60, 32, 32)]), 10)
    return f"mixed.mrcs -k 4 --iterations 10 --mirror --diameter {DIAMETER}"


def test_the_selection_has_the_rows_of_the_good_classes():
    told = run(f"classify {with_junk()} -o out").stderr
    good = in_good_classes("out")
    assert good[:COUNT].mean() > 0.9
    assert good[COUNT:].mean() < 0.25
    header, *rows = Path("out/poses.csv").read_text().splitlines()
    assert Path("out/selected.csv").read_text().splitlines() == [header, *np.array(rows)[good]]
    classes = int(read_table("out/classes.csv")["good"].sum())
    assert f"{classes} of 4 classes are good; selected {good.sum()} of 180 images\n" in told

    run("transform mixed.mrcs out/selected.csv -o moved.mrcs")
    assert len(read_mrc("moved.mrcs")) == good.sum()
    assert "not written" not in run("select out/selected.csv -o again.csv").stderr
    assert np.array_equal(
        read_table("again.csv")["probability"], read_table("out/selected.csv")["probability"]
    )
    assert "'probability'" in run("select out/selected.csv -o again.lst").stderr


def test_a_rejected_particle_is_no_failure():
    line = with_junk()
    run("convert mixed.mrcs mixed.star")
    told = run(f"classify {line.replace('.mrcs', '.star')} --rounds 2 -o out --report r.html").stderr
    poses = read_table("out/poses.csv")
    rejected = np.array(poses["status"]) == "rejected"
    assert rejected[COUNT:].mean() > 0.75
    assert (poses["reference"][rejected] == -1).all()
    assert np.isnan(poses["probability"][rejected]).all()
    assert f"{rejected.sum()} images rejected" in told
    assert "result" not in told
    assert "No result" not in Path("r.html").read_text()
    assert np.array_equal(rows_of("out/particles.star")["ClassNumber"], poses["reference"][~rejected] + 1)
    assert f"selected {(~rejected).sum()} of 180" in run("select out/poses.csv -o kept.csv").stderr


def test_noise_gives_an_empty_selection():
    write_mrc("particles.mrcs", noise(COUNT, 32, 32), 10)
    told = run(f"classify in.star {FLAGS} --rounds 3 -o out").stderr
    assert "out/selected.star: is empty, as no class is good" in told
    assert "stopped after round 1 of 3" in told
    assert len(rows_of("out/selected.star")["ImageName"]) == 0
    assert np.isnan(read_table("out/classes.csv")["resolution"]).all()
    assert list(read_star("out/model.star")["model_classes"]["EstimatedResolution"]) == [999, 999]
    fail("classify out/selected.star -k 2 -o next", "out/selected.star", "no images")


@pytest.mark.parametrize(
    ("optics", "pixel_size"),
    [({"MicrographPixelSize": [2.5]}, 2.5), ({"MicrographOriginalPixelSize": [2]}, 4), ({}, 10)],
    ids=str,
)
def test_the_worse_of_two_picks_of_a_molecule_is_dropped(optics, pixel_size):
    run(f"classify in.star {FLAGS} -o first")
    assert in_good_classes("first").all()
    found = rows_of("first/particles.star")
    # Pairs that are just too near, just far enough apart, and at one place of two micrographs.
    pair, second = np.divmod(np.arange(COUNT), 2)
    centres = 1000 * (pair + 1) + second * 10 * DIAMETER * np.choose(pair % 3, [0.49, 0.51, 0]) * np.exp(
        1j * pair
    )
    picks = (centres + found["OriginXAngst"] + 1j * found["OriginYAngst"]) / pixel_size
    micrographs = np.where((pair % 3 == 2) & second, "b.mrc", "a.mrc")
    write_particles(
        OPTICS | optics, CoordinateX=picks.real, CoordinateY=picks.imag, MicrographName=micrographs
    )
    assert "after dropping 20 duplicates" in run(f"classify in.star {FLAGS} -o out").stderr
    scores = found["ParticleFigureOfMerit"]
    dropped = (pair % 3 == 0) & (scores < scores[np.arange(COUNT) ^ 1])
    assert rows_of("out/selected.star")["ImageName"] == list(np.array(NAMES)[~dropped])


@pytest.mark.parametrize("columns", [{"CoordinateX": 0}, {"HelicalTubeID": 1}, {"CoordinateZ": 40}], ids=str)
def test_places_that_are_not_of_single_picks_make_no_duplicates(columns):
    places = {"CoordinateX": 50, "CoordinateY": 0, "MicrographName": "a.mrc"} | columns
    write_particles(**{label: [value] * COUNT for label, value in places.items()})
    run(f"classify in.star {FLAGS} -o out")
    assert rows_of("out/selected.star")["ImageName"] == NAMES


def test_an_image_that_is_listed_twice_is_selected_once():
    write_particles(ImageName=[*NAMES, "3@./particles.mrcs"])
    assert "dropping 1 duplicate\n" in run(f"classify in.star {FLAGS} -o out").stderr
    assert len(rows_of("out/selected.star")["ImageName"]) == COUNT
    run(f"classify particles.mrcs in.star {FLAGS} -o joined")
    assert f"selected {COUNT} of {COUNT}" in run("select joined/selected.csv -o all.csv").stderr


def test_the_selection_is_an_input():
    run(f"classify in.star {FLAGS} -o out")
    run("classify out/selected.star -k 2 --iterations 1 -o next")
    assert rows_of("next/particles.star")["ImageName"] == NAMES
    Path("elsewhere").mkdir()
    run("align ../out/selected.star ../out/model.star -o poses.csv", cwd="elsewhere")
    assert np.array_equal(
        read_table("elsewhere/poses.csv")["reference"], read_table("out/poses.csv")["reference"]
    )
    fail(f"classify out/selected.star {FLAGS} -o out", "out/selected.star", "input")


def test_an_earlier_selection_of_the_other_kind_is_removed_but_the_users_stays():
    line = "-k 2 --iterations 1 -o out"
    run(f"classify particles.mrcs {line}")
    assert "out/selected.csv: was an earlier run's" in run(f"classify in.star {line}").stderr
    assert not Path("out/selected.csv").exists()
    run("select out/poses.csv -o out/selected.csv")
    before = Path("out/selected.csv").read_text()
    assert "out/selected.csv: is left as it was" in run(f"classify in.star {line} --seed 2").stderr
    assert Path("out/selected.csv").read_text() == before


def test_the_model_describes_the_classes():
    write_particles(MicrographName=["a.mrc", "b.mrc", "b.mrc"] * (COUNT // 3))
    run(f"classify in.star {FLAGS} -o out")
    model, classes, rows = (
        read_star("out/model.star"),
        read_table("out/classes.csv"),
        rows_of("out/particles.star"),
    )
    general, table = model["model_general"], model["model_classes"]
    assert [general[label][0] for label in ("PixelSize", "OriginalImageSize", "NrClasses", "NrGroups")] == [
        10,
        32,
        2,
        2,
    ]
    assert general["AveragePmax"] == pytest.approx(rows["MaxValueProbDistribution"].mean(), abs=1e-5)
    assert table["ReferenceImage"] == ["000001@out/classes.mrcs", "000002@out/classes.mrcs"]
    assert table["ClassDistribution"] == pytest.approx(classes["size"] / COUNT, abs=1e-6)
    assert table["EstimatedResolution"] == pytest.approx(classes["resolution"], abs=0.01)
    assert list(model["model_class_2"]["SpectralIndex"]) == list(range(17))
    assert list(rows["GroupNumber"]) == [1, 2, 2] * (COUNT // 3)
    assert list(model["model_groups"]["GroupNrParticles"]) == [40, 80]

    job = read_star("out/run_optimiser.star")["optimiser_general"]
    assert job["ParticleDiameter"] == [10 * DIAMETER]
    for label, ours, theirs in (
        ("ModelStarFile", "model", "model"),
        ("ExperimentalDataStarFile", "particles", "data"),
    ):
        assert job[label] == [f"out/run_{theirs}.star"]
        assert Path(job[label][0]).read_text() == Path(f"out/{ours}.star").read_text()


def relion(line):
    result = subprocess.run(f"relion_{line}".split(), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


@needs_relion
def test_relion_carries_on_from_the_classes():
    run(f"classify in.star -k 4 --iterations 10 --diameter {DIAMETER} -o out")
    ours, rows = read_star("out/model.star"), rows_of("out/particles.star")
    relion("star_handler --i out/particles.star --o some.star --select rlnClassNumber --minval 2 --maxval 2")
    assert len(rows_of("some.star")["ImageName"]) == read_table("out/classes.csv")["size"][1]

    relion(
        "refine --i out/particles.star --ref out/model.star --o ./r --iter 1 --particle_diameter 280 "
        "--zero_mask --flatten_solvent --oversampling 0 --psi_step 10 --offset_range 3 --offset_step 1 "
        "--dont_check_norm"
    )
    theirs, again = read_star("r_it001_model.star"), rows_of("r_it001_data.star")
    order = [again["ImageName"].index(name) for name in rows["ImageName"]]
    assert (again["ClassNumber"][order] == rows["ClassNumber"]).mean() > 0.8
    assert likeness(read_mrc("r_it001_classes.mrcs")[0], read_mrc("out/classes.mrcs")[0]) > 0.9
    assert list(ours) == list(theirs)
    assert list(ours["model_general"]) == list(theirs["model_general"])
    assert all(set(ours[name]) <= set(theirs[name]) for name in ours)

    # RELION reads all of a model only to continue a job, so one of its own is given ours.
    job = Path("r_it001_optimiser.star")
    job.write_text(job.read_text().replace("./r_it001_model.star", "out/run_model.star"))
    assert "out/run_model.star" in job.read_text()
    relion(f"refine --continue {job} --o ./c --iter 2")
    assert likeness(read_mrc("c_it002_classes.mrcs")[0], read_mrc("out/classes.mrcs")[0]) > 0.9
