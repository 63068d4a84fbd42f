"""Matching, extraction and projection."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOX = 24
# image, x, y, reference, and the quarter turns that put the object onto that.
OBJECTS = [(0, 30, 40, 0, 0), (0, 90, 30, 1, 1), (0, 120, 85, 0, 2), (1, 45, 80, 1, 3), (1, 110, 45, 0, 0)]
VIEWS = [(0, 30, 0), (120, 90, 0)]


def volume():
    z, y, x = np.indices((BOX,) * 3) - BOX // 2
    atoms = np.random.default_rng(2).uniform(-5, 5, (14, 3))
    return sum(np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / 4) for a, b, c in atoms).astype("f4")


@pytest.fixture(scope="module")
def field():
    """Two images with dark objects."""
    atoms = imgcache.Image(volume(), cache=imgcache.Cache("cpu"))
    images = np.random.default_rng(3).normal(50, 2, (2, 128, 160)).astype("f4")
    for image, x, y, reference, turns in OBJECTS:
        view = imgcache.project(atoms, np.add(VIEWS[reference], (0, 0, -90 * turns)))
        images[image, y - 12 : y + 12, x - 12 : x + 12] -= np.asarray(view)[0]
    return images


def at_objects(picks, reach=1.0):
    """The one pick at each object."""
    found = []
    for image, x, y, *_ in OBJECTS:
        (row,) = picks[(picks["image"] == image) & (np.hypot(picks["x"] - x, picks["y"] - y) <= reach)]
        found.append(row)
    return np.array(found)


def test_project_takes_any_kind_of_map_and_of_angles(cache):
    views = imgcache.project(volume(), [(0, 0, 0), (0, 90, 0), (90, 90, 0)])
    sums = [volume().sum(0), np.roll(volume().sum(2).T[:, ::-1], 1, 1)]
    assert np.corrcoef(np.ravel(views[:2]), np.ravel(sums))[0, 1] > 0.999

    imgcache.write_stack(imgcache.Image(volume(), pixel_size=3), "map.mrc")
    plain = {"rot": [0, 0, 90], "tilt": [0, 90, 90]}
    relion = imgcache.Table({"rlnAngleRot": plain["rot"], "rlnAngleTilt": plain["tilt"]})
    for table in (plain, pd.DataFrame(plain), relion):
        assert_array_equal(imgcache.project(Path("map.mrc"), table), views)
    assert imgcache.project("map.mrc")[5].pixel_size == 3
    for angles in ([(1, 2)], {"x": [1]}, "angles.star", [(0, np.nan, 0)]):
        with pytest.raises(imgcache.InvalidArgument):
            imgcache.project("map.mrc", angles)
    with pytest.raises(imgcache.InvalidArgument, match="3D"):
        imgcache.project(volume()[0])


def test_even_directions_are_the_jobs():
    imgcache.write_stack(imgcache.Image(volume(), pixel_size=3), "map.mrc")
    assert jobs.project("map.mrc", "views.star", step=20, symmetry="C3", device="cpu").images > 30
    directions = imgcache.even_directions(20, "C3")
    assert directions.dtype.names == ("rot", "tilt", "psi")
    assert_allclose(imgcache.read_table("views.star")["rlnAngleTilt"], directions["tilt"], atol=1e-4)
    assert_array_equal(imgcache.open_stack("views.star"), imgcache.project("map.mrc", directions))
    with pytest.raises(imgcache.InvalidArgument, match="Q5"):
        imgcache.even_directions(20, "Q5")


def test_templates_at_all_angles(cache, field):
    templates = imgcache.project(volume(), VIEWS)
    done = []
    found = imgcache.match(field, templates, maps=True, progress=lambda *counts: done.append(counts))
    assert found.picks.dtype.names == ("image", "x", "y", "reference", "alpha", "score")
    assert (found.contrast, len(found.picks), done[-1]) == ("dark", len(OBJECTS), (2, 2))
    picks = at_objects(found.picks)
    assert picks["reference"].tolist() == [each[3] for each in OBJECTS]
    assert np.abs((picks["alpha"] - [90 * each[4] for each in OBJECTS] + 180) % 360 - 180).max() <= 10
    assert picks["score"].min() >= found.threshold
    assert found.maps is not None
    assert found.maps.shape == field.shape

    higher = imgcache.match(-field, templates, contrast="bright", threshold=np.median(picks["score"]) + 1e-3)
    assert (len(higher.picks), higher.contrast, higher.maps) == (2, "bright", None)


def test_blobs_in_angstroms_and_the_numbers_of_a_slice(field):
    images = imgcache.Stack(field, pixel_size=2)
    found = imgcache.match(images, diameter="32A")
    assert len(at_objects(found.picks, 4)) == len(OBJECTS)
    assert_array_equal(found.picks, imgcache.match(images, diameter=16).picks)
    assert set(imgcache.match(images[1:], diameter=16).picks["image"]) == {1}


def test_ncc_is_local_normalised_correlation(cache, field):
    template = np.array(imgcache.project(volume(), VIEWS[:1]))[0]
    found = imgcache.match(-field[0], template, method="ncc", rotate=False, contrast="bright", maps=True)
    windows = sliding_window_view(-field[0], (BOX, BOX))[28, :100]
    expected = [np.corrcoef(window.flat, template.flat)[0, 1] for window in windows]
    assert_allclose(np.asarray(found.maps)[0, 40, 12:112], expected, atol=1e-4)


def test_a_volume_is_searched_at_all_orientations(field):
    atoms = imgcache.Image(volume())
    found = imgcache.match(field, atoms, step=15)
    assert list(pd.DataFrame(found.picks))[6:] == ["rot", "tilt", "psi", "peak", "defocus"]
    picks = at_objects(found.picks, 1.5)
    expected = [np.add(VIEWS[reference], (0, 0, -90 * turns)) for *_, reference, turns in OBJECTS]
    for view, true in zip(imgcache.project(atoms, picks), imgcache.project(atoms, expected), strict=True):
        assert np.corrcoef(np.ravel(view), np.ravel(true))[0, 1] > 0.95


def test_options_that_do_not_fit(field):
    cases: list[tuple[Any, dict[str, Any], str]] = [
        (None, {}, "diameter"),
        (None, {"diameter": "30A"}, "pixel size"),
        (None, {"diameter": 16, "contrast": "grey"}, "dark, bright"),
        (volume(), {"symmetry": "C2"}, "3D map"),
        (imgcache.Image(volume()), {"method": "ncc"}, "2D templates"),
    ]
    for templates, options, word in cases:
        with pytest.raises(imgcache.InvalidArgument, match=word):
            imgcache.match(field, templates, **options)


def test_best_matches_are_the_highest_of_all_maps(cache, pixels):
    image, templates = pixels[0], pixels[1:6, :7, :8]
    wrapped = np.pad(image, ((3, 3), (4, 3)), "wrap")
    maps = np.einsum("yxij,tij->tyx", sliding_window_view(wrapped, (7, 8)), templates)
    found = imgcache.best_matches(image, templates, moments=True)
    for result, expected in zip(found, (maps.max(0), maps.argmax(0), maps.mean(0), maps.std(0)), strict=True):
        assert_allclose(np.asarray(result), expected, atol=1e-3)
    assert imgcache.best_matches(image, templates).mean is None


def test_extract_keeps_the_order_of_the_rows(cache, field):
    images = imgcache.Stack(field).with_headers(
        pixel_size=2, ctf=[imgcache.Ctf(9000, 9000), imgcache.Ctf(8000, 8000)]
    )
    picks = pd.DataFrame({"image": [1, 0, 1], "x": [45, 30, 110], "y": [80, 40, 45]})
    boxes = imgcache.extract(images, picks, 16, normalise=False)
    assert_array_equal(boxes, [-field[i, y - 8 : y + 8, x - 8 : x + 8] for i, x, y in picks.to_numpy()])
    assert [box.ctf for box in boxes] == [images.ctf(i) for i in picks.image]
    assert_array_equal(imgcache.extract(images[1], picks[picks.image == 1], 16, normalise=False), boxes[::2])

    binned = imgcache.extract(images, picks, 32, rescale=16, background="48A")
    outside = np.hypot(*np.indices((16, 16)) - 8) > 6
    assert_allclose(np.asarray(binned)[:, outside].std(1), 1, atol=1e-3)
    assert binned[0].pixel_size == 4
    assert imgcache.extract(images, picks[:0], 16).shape == (0, 16, 16)
    for wrong in (
        {"x": [1]},
        {"x": [1], "y": [1]},
        {"x": [1], "y": [1], "image": [2]},
        picks.assign(x=np.nan),
    ):
        with pytest.raises(imgcache.InvalidArgument):
            imgcache.extract(images, wrong, 16)


def test_a_table_of_picks_is_a_stack_with_a_box(cache, field):
    imgcache.write_stack(imgcache.Stack(-field, pixel_size=2), "field.mrcs")
    images = imgcache.open_stack("field.mrcs")
    found = imgcache.match(images, imgcache.project(volume(), VIEWS))
    boxes = imgcache.extract(images, found, 32, rescale=16)
    assert np.asarray(boxes)[:, 6:10, 6:10].mean() > 1

    table = imgcache.join(found.picks, imgcache.list_images(images), "image")
    imgcache.write_table(table, "picks.csv")
    opened = imgcache.open_stack("picks.csv", box=32, bin=2, contrast="bright")
    for stack in (
        opened,
        pickle.loads(pickle.dumps(opened)),
        imgcache.open_stack(table, box=32, rescale=16, contrast="bright"),
    ):
        assert_allclose(stack, boxes, atol=1e-5)
    poses = imgcache.align(opened, boxes[:1], max_shift=2)
    assert imgcache.transform(opened, poses).shape == boxes.shape
    with pytest.raises(imgcache.InvalidArgument, match="need box"):
        imgcache.open_stack("field.mrcs", bin=2)


def contents(path):
    """A journal's lines come as threads finish their images."""
    return sorted(path.read_bytes().split(b"\n")) if path.suffix == ".journal" else path.read_bytes()


def test_the_jobs_write_the_commands_bytes(command, field):
    imgcache.write_stack(imgcache.Stack(field, pixel_size=2), "field.mrcs")
    imgcache.write_stack(imgcache.Image(volume(), pixel_size=2), "volume.mrc")
    steps = [
        (
            "project volume.mrc -o views.star --step 60 --symmetry C2",
            ["volume.mrc", "views.star"],
            {"step": 60, "symmetry": "C2"},
        ),
        (
            "match field.mrcs --blobs --diameter 32A -o blobs.csv --dark",
            ["field.mrcs", None, "blobs.csv"],
            {"diameter": "32A", "contrast": "dark"},
        ),
        (
            "match field.mrcs views.star -o picks.star --min-distance 40A --step 20 --maps scores.mrcs",
            ["field.mrcs", Path("views.star"), "picks.star"],
            {"min_distance": "40A", "step": 20, "maps": Path("scores.mrcs")},
        ),
        (
            "extract picks.star -o boxes.star --box 32 --bin 2 --background 50A",
            ["picks.star", "boxes.star"],
            {"box": 32, "bin": 2, "background": "50A"},
        ),
        (
            "align picks.star views.star -o poses.csv --box 32 --bin 2",
            ["picks.star", "views.star", "poses.csv"],
            {"box": 32, "bin": 2},
        ),
        (
            "convert picks.star -o raw.mrcs --box 32 --rescale 16 --no-normalise --bright",
            ["picks.star", "raw.mrcs"],
            {"box": 32, "rescale": 16, "normalise_boxes": False, "contrast": "bright"},
        ),
        (
            "simulate . --movies 1 --size 64 --frames 2 --box 32",
            ["."],
            {"movies": 1, "size": 64, "frames": 2, "box": 32},
        ),
    ]
    for words, arguments, keywords in steps:
        before = set(Path().iterdir())
        command(*words.split(), "--device", "cpu")
        expected = {path: contents(path) for path in set(Path().iterdir()) - before}
        assert expected
        for path in expected:
            path.unlink()
        getattr(jobs, words.split()[0])(*arguments, **keywords, device="cpu")
        assert {path: contents(path) for path in set(Path().iterdir()) - before} == expected
    with pytest.raises(TypeError, match="box"):
        jobs.ctf("field.mrcs", "ctf.star", box=32)  # type: ignore[call-arg]
