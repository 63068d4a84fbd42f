"""Runs the README's tour, and compares each step's result with the simulation's truth."""

import sys

import numpy as np
import pytest
from test_docs import ROOT, execute, tour

sys.path.append(str(ROOT / "tests/cli"))

from movie_files import movement, read_trajectory
from support import read_mrc, read_star, read_table


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    execute(folder, "bash", "-exc", tour())
    return folder


def distances(picks, truth):
    """From each pick to each molecule."""
    images = np.array([int(name[-7:-4]) for name in picks["MicrographName"]])
    apart = np.hypot(picks["CoordinateX"][:, None] - truth["x"], picks["CoordinateY"][:, None] - truth["y"])
    return np.where(images[:, None] == truth["image"], apart, np.inf)


def test_the_motion_and_the_ctfs_are_the_true_ones(results):
    truth = read_table(results / "sim/frames.csv")
    rows = read_star(results / "micrographs.star")["micrographs"]
    for axis in "UV":
        assert rows[f"Defocus{axis}"] == pytest.approx(
            truth[f"defocus_{axis.lower()}"][truth["frame"] == 0], abs=200
        )
    found = np.concatenate([movement(read_trajectory(results / name)) for name in rows["MicrographMetadata"]])
    assert np.abs(found - truth["dx"] - 1j * truth["dy"]).max() < 0.2


def test_the_picks_are_on_the_molecules(results):
    near = (
        distances(read_star(results / "picks.star")["particles"], read_table(results / "sim/molecules.csv"))
        < 20
    )
    assert near.any(0).mean() > 0.85
    assert near.any(1).mean() > 0.75


def test_each_view_has_a_class_that_looks_like_it(results):
    execute(results, "imgcache", "align", "sim/references.mrcs", "classes/classes.mrcs", "-o", "views.csv",
            "--no-mirror", "--max-shift", "20")  # fmt: skip
    execute(results, "imgcache", "transform", "sim/references.mrcs", "views.csv", "-o", "views.mrcs")
    best = read_table(results / "views.csv")["reference"].astype(int)
    classes = read_mrc(results / "classes/classes.mrcs")[best]
    for view, average in zip(read_mrc(results / "views.mrcs"), classes, strict=True):
        assert np.corrcoef(view.flat, average.flat)[0, 1] > 0.7
    assert len(set(best)) == len(best)


def test_the_classes_pick_again(results):
    execute(results, "imgcache", "match", "micrographs.star", "classes/classes.mrcs", "-o", "again.star",
            "--images", ":1", "--step", "15")  # fmt: skip
    truth = read_table(results / "sim/molecules.csv")
    near = distances(read_star(results / "again.star")["particles"], truth) < 20
    assert near.any(0)[truth["image"] == 0].mean() > 0.95
    assert near.any(1).mean() > 0.9


def test_the_shifts_have_room(results):
    assert "pile up" not in (results / "classes.html").read_text()
