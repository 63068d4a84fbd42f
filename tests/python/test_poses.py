"""How tables number images, and how transform and average find the row for each."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Stack


@pytest.fixture
def stack(small_cache, pixels):
    imgcache.write_stack(pixels[..., :24], "stack.mrcs")
    return imgcache.open_stack("stack.mrcs")


def poses_for(numbers):
    """Each image has a pose of its own."""
    numbers = np.array(numbers, np.int64)
    return pandas.DataFrame(
        {"image": numbers, "reference": numbers % 2, "alpha": 30 * numbers, "tx": 1, "ty": 0}
    )


def assert_takes(images, poses, stack, expected):
    """`expected` are the numbers in `stack` of the images that are used, in the order of the result."""
    chosen, in_order = np.array(stack)[expected], poses_for(expected).drop(columns="image")
    assert_array_equal(imgcache.transform(images, poses), imgcache.transform(chosen, in_order))
    assert_allclose(imgcache.average(images, poses, 2), imgcache.average(chosen, in_order, 2), atol=1e-5)


@pytest.mark.parametrize(
    ("which", "numbers", "expected"),
    [
        (np.s_[:], range(9, -1, -1), [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]),
        (np.s_[:], [7, 2, 5], [7, 2, 5]),
        (np.s_[4:8], [6, 5], [6, 5]),
        (np.s_[:3], range(9, -1, -1), [2, 1, 0]),
        ([8, 1, 4], range(10), [1, 4, 8]),
        ([3, 5, 3], [3, 5, 3], [3, 5, 3]),
        ([3, 5, 3], range(10), [3, 3, 5]),
        ([3, 3, 5], [3, 5, 3], [3, 5, 3]),
    ],
    ids=["sorted", "filtered", "slice", "head", "gathered", "repeats", "resampled", "sorted repeats"],
)
def test_rows_are_found_by_image(stack, which, numbers, expected):
    part, poses = stack[which], poses_for(numbers).assign(score=0.5)
    assert_takes(part, poses, stack, expected)
    assert_takes(Stack(part), poses.to_records(), stack, expected)
    assert_takes(imgcache.clip(part, (24, 24)), poses, stack, expected)
    assert list(imgcache.transform(part, poses).indices) == expected


def test_arrays_lists_and_empty_tables(stack):
    for images in np.array(stack), list(stack):
        assert_takes(images, poses_for([7, 2, 5]), stack, [7, 2, 5])
    assert len(imgcache.transform(stack, poses_for([]))) == 0


def test_the_best_of_several_rows_counts(stack):
    best = poses_for([6, 3]).assign(score=0.9)
    poses = pandas.concat([best.assign(alpha=1, score=np.nan), best[::-1], best.assign(alpha=2, score=0.1)])
    assert_takes(stack, poses, stack, [6, 3])
    assert_takes(stack[[3, 3, 3]], poses, stack, [3, 3, 3])


def test_one_image_takes_its_own_row(stack):
    poses = poses_for(range(10)).to_records()
    for row in poses[3], poses[3:4]:
        assert_array_equal(imgcache.transform(stack[3], row), imgcache.transform(stack, poses)[3])


@pytest.mark.filterwarnings("ignore:.*have gaps")
def test_numbers_skip_a_files_gaps(stack):
    imgcache.write_stack(stack, "gaps.hdf")
    with h5py.File("gaps.hdf", "r+") as file:
        del file["MDF/images/2"]
    assert_takes("gaps.hdf", poses_for([9, 3, 1]), stack, [9, 3, 1])
    with pytest.raises(ValueError, match="name image 2"):
        imgcache.transform("gaps.hdf", poses_for(range(10)))


@pytest.mark.parametrize("function", [imgcache.transform, imgcache.average])
def test_what_cannot_be_matched_is_refused(stack, function):
    for images, poses, words in [
        (np.array(stack[2:8]), poses_for(range(2, 8)), "name image 6"),
        (np.array(stack[2:8]), poses_for(range(10)), "name image 6"),
        (stack[2:8], poses_for(range(6)), "name image 0"),
        (stack, poses_for([1, 1]), "several rows for image 1"),
        (stack, poses_for([1]).assign(image=0.5), "not a whole number"),
        (stack[3], poses_for(range(10)), "not of 10"),
        (stack, "p.csv", "p.csv: poses must be a table, not a file"),
    ]:
        with pytest.raises(imgcache.InvalidArgument, match=words):
            function(images, poses)


def test_a_table_of_the_command_knows_its_stack(command, simulated):
    Path("results").mkdir()
    shutil.copy(simulated / "particles.mrcs", "a.mrcs")
    command(
        "align",
        "a.mrcs",
        simulated / "references.mrcs",
        "-o",
        "results/t.csv",
        "--images",
        ":3",
        "--device",
        "cpu",
    )
    poses = pandas.read_csv("results/t.csv")
    assert list(
        imgcache.transform(simulated / "particles.mrcs", poses.assign(file="particles.mrcs")).indices
    ) == [0, 1, 2]
    shutil.copy(simulated / "references.mrcs", "a.mrcs")
    with pytest.raises(imgcache.InvalidArgument, match="other images"):
        imgcache.transform("a.mrcs", poses)


def test_no_table_is_applied_to_tiff_rows_in_the_other_order(cache, pixels):
    imgcache.write_stack(pixels, "a.tif")
    poses = pandas.DataFrame(imgcache.ccf_peaks("a.tif", pixels[:1]))
    assert set(poses["tiff_rows"]) == {"top"}
    expected = np.array(imgcache.transform(pixels, poses))
    assert_array_equal(imgcache.transform("a.tif", poses), expected)
    bottom = imgcache.open_stack("a.tif", tiff_rows="bottom")
    assert_allclose(np.array(imgcache.transform(bottom, poses))[:, ::-1], expected, atol=1e-5)
    older = poses.drop(columns="tiff_rows")
    with pytest.raises(imgcache.InvalidArgument, match=r"0\.1\.0"):
        imgcache.transform("a.tif", older)
    assert_array_equal(imgcache.transform(imgcache.open_stack("a.tif", tiff_rows="top"), older), expected)


def test_a_copy_takes_poses_after_its_file_is_gone(pixels):
    imgcache.write_stack(pixels, "a.tif")
    copy = Stack(imgcache.open_stack("a.tif"))
    Path("a.tif").unlink()
    assert_array_equal(
        imgcache.transform(copy, poses_for([4, 1])), imgcache.transform(pixels, poses_for([4, 1]))
    )


def test_a_sorted_and_filtered_table_gives_the_commands_images(command, simulated):
    particles = simulated / "particles.star"
    poses = pandas.DataFrame(imgcache.align(particles, simulated / "references.mrcs", top=2))
    poses.sort_values("score")[30:].astype({"mirror": int}).to_csv("poses.csv", index=False)
    command("transform", particles, "poses.csv", "-o", "moved.mrcs", "--device", "cpu")
    moved = imgcache.transform(particles, pandas.read_csv("poses.csv"))
    assert_allclose(moved, imgcache.open_stack("moved.mrcs"), atol=1e-4)


def test_references_and_averages_go_by_their_numbers_in_the_file(cache, simulated):
    references = imgcache.open_stack(simulated / "references.mrcs")
    particles = references[[3, 2, 3]]
    poses = imgcache.align(particles, references[2:])
    assert list(poses["reference"]) == [3, 2, 3]
    assert [image.header["ptcl_repr"] for image in imgcache.average(particles, poses)] == [0, 0, 1, 2]


@pytest.mark.filterwarnings("ignore:.*cut.mrcs")
def test_skipped_images_are_unreadable(cache, pixels, tmp_path):
    images = pixels[:3, :, :24].copy()
    images[1, 12, 12] = np.nan
    for name in "whole.mrcs", "cut.mrcs":
        imgcache.write_stack(images, name)
    (tmp_path / "cut.mrcs").write_bytes((tmp_path / "cut.mrcs").read_bytes()[:1100])
    stack = imgcache.open_stack(["whole.mrcs", "cut.mrcs"], skip_bad=True)
    expected = ["ok", "not_finite", "ok"] + 3 * ["unreadable"]
    assert list(imgcache.align(stack, images[0])["status"]) == expected
    assert list(imgcache.ccf_peaks(stack[1:], images[0])["status"]) == expected[1:]
    assert list(imgcache.ccf_peaks(stack[::-1], images[0])["status"]) == expected[::-1]


def test_an_index_named_image_names_the_images(stack):
    poses = poses_for([7, 2, 5, 0, 1, 3, 4, 6, 9, 8]).assign(score=0.5)
    by_image = poses.set_index("image")
    for table in (
        by_image,
        poses.set_index(["reference", "image"]),
        poses.groupby("image", sort=False).first(),
        dict(by_image.items()),
        by_image.to_records(),
        poses.rename(columns={"image": " Image"}),
    ):
        assert_takes(stack, table, stack, list(poses.image))
    assert_takes(stack, by_image[:3], stack, [7, 2, 5])


@pytest.mark.parametrize("function", [imgcache.transform, imgcache.average])
def test_rows_whose_order_is_in_doubt_are_refused(stack, function):
    poses = poses_for(range(10))
    plain = poses.drop(columns="image")
    for images, table, words in [
        (stack, plain[::-1], "sorted or filtered"),
        (stack, plain[::-1].reset_index(), "sorted or filtered"),
        (stack[:4], plain[4:8], "sorted or filtered"),
        (stack, dict(plain[::-1].items()), "sorted or filtered"),
        (stack, dict(plain.items()) | {"alpha": plain.alpha[::-1]}, "differ in their index"),
        (stack, poses.iloc[3], "this row is one image's"),
        (stack, poses.to_records()[3], "this row is one image's"),
        (stack, poses.assign(mirror=np.nan), "row 0: mirror is .* not a number"),
        (stack, poses.assign(status="blank"), "status is 'blank', but there is a pose"),
    ]:
        with pytest.raises(imgcache.InvalidArgument, match=words):
            function(images, table)
    assert_takes(stack[4:8], plain[4:8], stack, [4, 5, 6, 7])
    in_order = function(stack, plain[::-1].reset_index(drop=True))
    assert_array_equal(function(stack, plain[::-1], by_position=True), in_order)


def test_the_table_of_peaks_undoes_the_shifts(cache):
    y, x = np.mgrid[-16:16, -16:16]
    blob = np.exp(-(x * x + y * y) / 8)
    moved = np.stack([np.roll(blob, (2, -3), (0, 1)), np.roll(blob, (-1, 4), (0, 1))])
    assert_allclose(imgcache.transform(moved, imgcache.ccf_peaks(moved, blob)), [blob, blob], atol=1e-3)


def test_a_table_that_names_files_is_for_those_alone(stack):
    pixels = np.array(stack)
    imgcache.write_stack(pixels[:5], "a.mrcs")
    imgcache.write_stack(pixels[5:], "b.mrcs")
    a, b = (
        poses_for(range(first, first + 5)).assign(image=range(5), file=name, index=range(5))
        for name, first in [("a.mrcs", 0), ("./b.mrcs", 5)]
    )
    both = pandas.concat([a, b])
    assert_takes(["a.mrcs", "b.mrcs"], both[::-1], stack, list(range(9, -1, -1)))
    assert_takes(["b.mrcs", "a.mrcs"], both.set_index(["file", "index"]), stack, list(range(10)))
    assert_takes(Stack(imgcache.open_stack(["a.mrcs", "b.mrcs"])[4:7]), both, stack, [4, 5, 6])
    assert_takes(["a.mrcs", "b.mrcs"], b, stack, [5, 6, 7, 8, 9])
    for images, table in ("b.mrcs", a), ("a.mrcs", both), (stack, a), (pixels[:5], a):
        with pytest.raises(imgcache.InvalidArgument, match="by_position=True"):
            imgcache.transform(images, table)

    with pytest.raises(imgcache.InvalidArgument, match="joins tables"):
        imgcache.transform(["a.mrcs", "b.mrcs"], both.drop(columns="file").assign(score=0.5))

    expected = np.array(imgcache.transform(stack, poses_for(range(10))))
    assert_array_equal(imgcache.transform(pixels, both, by_position=True), expected)
    assert_array_equal(imgcache.transform(stack[5:], b[::-1], by_position=True), expected[:4:-1])
    with pytest.raises(imgcache.InvalidArgument, match="a stack of 5 images, but .* has 10"):
        imgcache.transform(stack, a, by_position=True)


@pytest.mark.parametrize("line", ["transform", "footprint", "convert", "ccf"])
def test_images_and_headers_are_the_commands(command, simulated, line):
    particles, references = simulated / "particles.star", simulated / "references.mrcs"
    images = imgcache.open_stack(particles)
    if line == "transform":
        command("align", particles, references, "-o", "poses.csv", "--device", "cpu")
        table = pandas.read_csv("poses.csv")
        table.loc[3, ["reference", "alpha", "tx", "ty", "score", "status"]] = -1, *[np.nan] * 4, "blank"
        table.sort_values("score").to_csv("poses.csv", index=False)
        command(line, particles, "poses.csv", "-o", "command.hdf", "--device", "cpu")
        images = imgcache.transform(images, pandas.read_csv("poses.csv"))
    else:
        command(line, particles, "-o", "command.hdf", "--device", "cpu")
        images = images if line == "convert" else getattr(imgcache, line)(images)
    imgcache.write_stack(images, "python.hdf")
    for ours, theirs in zip(
        imgcache.open_stack("python.hdf"), imgcache.open_stack("command.hdf"), strict=True
    ):
        assert_array_equal(ours, theirs)
        np.testing.assert_equal(dict(ours.header), dict(theirs.header))


def test_the_commands_table_is_known_by_its_files_wherever_it_lies(command, simulated, tmp_path, monkeypatch):
    particles, references = (
        np.array(imgcache.open_stack(simulated / "particles.mrcs")),
        simulated / "references.mrcs",
    )
    for folder, images in ("d1", particles[:8]), ("d2", particles[8:16]):
        (tmp_path / folder).mkdir()
        imgcache.write_stack(images, f"{folder}/s.mrcs")
    monkeypatch.chdir("d1")
    command("align", "s.mrcs", references, "-o", "poses.csv", "--device", "cpu")
    command("transform", "s.mrcs", "poses.csv", "-o", "moved.mrcs", "--device", "cpu")
    monkeypatch.chdir(tmp_path)
    table = pandas.read_csv("d1/poses.csv")
    assert_array_equal(imgcache.transform("d1/s.mrcs", table), imgcache.open_stack("d1/moved.mrcs"))
    with pytest.raises(imgcache.InvalidArgument, match="by_position=True"):
        imgcache.transform("d2/s.mrcs", table)
    assert len(imgcache.transform("d2/s.mrcs", table, by_position=True)) == 8


def test_the_commands_table_is_converted_to_the_other_order_of_tiff_rows(command):
    y, x = np.mgrid[-16:16, -16:16]
    blob = np.exp(-(x * x + y * y) / 8)
    frames = np.stack([blob, np.roll(blob, (2, -3), (0, 1))])
    imgcache.write_stack(frames, "frames.tif")
    imgcache.write_stack(frames[0], "first.tif")
    top, bottom = imgcache.open_stack("frames.tif"), imgcache.open_stack("frames.tif", tiff_rows="bottom")
    assert_allclose(top, frames, atol=1e-6)
    assert_allclose(bottom, frames[:, ::-1], atol=1e-6)
    command("ccf", "frames.tif", "first.tif", "--peaks", "peaks.csv", "--device", "cpu")
    table = pandas.read_csv("peaks.csv")
    assert_allclose(imgcache.transform(top, table), [blob, blob], atol=1e-2)
    assert_allclose(imgcache.transform(bottom, table), [blob[::-1], blob[::-1]], atol=1e-2)
